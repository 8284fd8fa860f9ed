"""One module a command. Each `run` measures and returns Markdown, or a `Report` that has more besides."""
