#pragma once

namespace lifetimes {

/// Uses each part of the library that keeps state for a thread or for the process, and throws if a result is wrong.
/// Another `variety` means other shapes, and so misses.
void use_everything(int variety);

/// The parts of that which have locks of their own, for a thread to keep busy with.
void convolve(int variety);
void make_modules();
void train(int variety);

}  // namespace lifetimes
