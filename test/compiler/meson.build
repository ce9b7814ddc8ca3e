# suites += {'compiler': files()}
