// The examples' command line and progress bar. Nothing here is about astern.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace terminal {

struct Settings {
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::string device = "cpu";
  std::string save;
  int epochs = 5;
  bool eager = false;
};

/// The options that only some programs take.
struct Extras {
  bool device = false, save = false;
};

[[noreturn]] inline void show_help(const char* program, Extras takes) {
  const Settings defaults;
  std::printf(
      "usage: %s [--data DIR] [--epochs N] [--eager]%s%s\n"
      "Trains a classifier on Fashion-MNIST with compiled backward.\n\n"
      "  --data DIR   the folder of the four IDX files, plain or gzipped (default: %s)\n"
      "  --epochs N   passes over the training images (default: %d)\n"
      "  --eager      train with eager backward instead\n%s%s"
      "  -h, --help   show this text\n",
      program, takes.device ? " [--device D]" : "", takes.save ? " [--save DIR]" : "", defaults.data.c_str(),
      defaults.epochs, takes.device ? "  --device D   cpu, cuda or cuda:N (default: cpu)\n" : "",
      takes.save ? "  --save DIR   save there after each epoch, and resume from the last file that is there\n" : "");
  std::exit(0);
}

[[noreturn]] inline void refuse(const char* program, const std::string& complaint) {
  std::fprintf(stderr, "%s: %s; see --help\n", program, complaint.c_str());
  std::exit(2);
}

/// Goes through a command line. A value follows its option, after a space or `=`. It exits after `--help`, and with
/// status 2 on a mistake.
class Arguments {
 public:
  Arguments(const char* program, const char* help, int argc, char** argv)
      : program_(program), help_(help), words_(argv, argv + argc) {}

  /// Moves to the next option or operand, if there is one.
  bool next() {
    if (++place_ >= words_.size()) return false;
    if (word() == "--help" || word() == "-h") {
      std::fputs(help_, stdout);
      std::exit(0);
    }
    names_.push_back(word().substr(0, word().find('=')));
    return true;
  }
  const std::string& word() const { return words_[place_]; }
  const std::string& name() const { return names_.back(); }

  std::string value() {
    std::string text = name() != word() ? word().substr(name().size() + 1) : ++place_ < words_.size() ? word() : "";
    if (text.empty()) refuse(name() + " needs a value");
    return text;
  }

  template <class Number>
  void number(Number& number, double least, double most) {
    const std::string text = value();
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc() && *end == '\0' && number >= least && number <= most) return;
    std::ostringstream range;
    range << (std::is_integral_v<Number> ? "whole number" : "number") << " from " << least << " to " << most;
    refuse(name() + " needs a " + range.str() + ", not \"" + text + "\"");
  }

  /// Refuses if one of these options has been given.
  void forbid(const std::vector<std::string>& names, const std::string& why) const {
    if (const auto found = std::ranges::find_first_of(names_, names); found != names_.end()) refuse(*found + why);
  }
  [[noreturn]] void refuse(const std::string& complaint) const { terminal::refuse(program_, complaint); }

 private:
  const char *program_, *help_;
  std::vector<std::string> words_, names_;
  size_t place_ = 0;
};

/// For use before any time is spent on training. The only file that is ever replaced is the run that was resumed.
inline void check_save_path(const std::string& path, const std::string& resumed) {
  namespace fs = std::filesystem;
  if (fs::exists(path) && (!fs::exists(resumed) || !fs::equivalent(path, resumed))) {
    throw std::runtime_error(path + ": the file exists; go on from it with --resume, or save under another name");
  }
  if (!fs::is_directory(fs::absolute(path).parent_path())) throw std::runtime_error(path + ": there is no such folder");
}

inline int parse_epochs(const char* program, const std::string& text) {
  int epochs = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, epochs).ptr == end && epochs >= 1) return epochs;
  refuse(program, "--epochs needs a whole number from 1 up, not \"" + text + "\"");
}

/// Exits after `--help`, and with status 2 on a mistake. A value follows its option, after a space or `=`.
inline Settings parse_arguments(const char* program, int argc, char** argv, Extras takes = {}) {
  Settings settings;
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i], name = argument.substr(0, argument.find('='));
    const auto value = [&]() -> std::string {
      if (name != argument) return argument.substr(name.size() + 1);
      if (++i == argc) refuse(program, name + " needs a value");
      return argv[i];
    };
    if (argument == "--help" || argument == "-h") {
      show_help(program, takes);
    } else if (argument == "--eager") {
      settings.eager = true;
    } else if (name == "--data") {
      settings.data = value();
    } else if (name == "--device" && takes.device) {
      settings.device = value();
    } else if (name == "--save" && takes.save) {
      settings.save = value();
    } else if (name == "--epochs") {
      settings.epochs = parse_epochs(program, value());
    } else {
      refuse(program, "unknown option \"" + argument + "\"");
    }
  }
  return settings;
}

inline bool is_interactive() {
  static const bool interactive = isatty(STDOUT_FILENO) != 0;
  return interactive;
}

inline void erase_bar() {
  if (is_interactive()) std::printf("\r\033[K");
}

inline void print_log(std::string_view channel, std::string_view line) {
  erase_bar();
  std::printf("[astern %s] %s\n", std::string(channel).c_str(), std::string(line).c_str());
}

/// Prints a line when the epoch is done, and until then, on a terminal, a bar.
class EpochProgress {
 public:
  EpochProgress(int epoch, int epochs, int64_t samples, bool is_shown = true)
      : epoch_(epoch), epochs_(epochs), samples_(samples), is_shown_(is_shown) {}

  double fraction() const { return static_cast<double>(seen_) / static_cast<double>(samples_); }

  void advance(int64_t samples, double loss, std::optional<double> gradient_norm = std::nullopt) {
    seen_ += samples;
    total_loss_ += loss * static_cast<double>(samples);
    const bool done = seen_ == samples_;
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    if (!is_shown_ || (!done && (!is_interactive() || seconds < next_drawing_))) return;

    next_drawing_ = seconds + 0.05;
    erase_bar();
    std::printf("epoch %d/%d %s loss %.4f", epoch_, epochs_, bar().c_str(), total_loss_ / static_cast<double>(seen_));
    if (gradient_norm) std::printf("  gradient norm %.3f", *gradient_norm);
    std::printf("  %.1f s%s", seconds, done ? "\n" : "");
    std::fflush(stdout);
  }

 private:
  std::string bar() const {
    constexpr int64_t kWidth = 20;
    const int64_t filled = kWidth * seen_ / samples_;
    return is_interactive() ? '[' + std::string(filled, '#').append(kWidth - filled, '.') + "] " : "";
  }

  int epoch_;
  int epochs_;
  int64_t samples_;
  bool is_shown_;
  int64_t seen_ = 0;
  double total_loss_ = 0;
  double next_drawing_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace terminal
