int get_version() { return 1; }
