# suites += {'core': files()}
