"""Models as people really export them, each compiled once with no flags and run at several sizes."""
