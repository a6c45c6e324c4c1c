# Runs the README's first example and saves its plot.

lines <- readLines("README.md")
fences <- grep("^```", lines)
plot <- eval(parse(text = lines[(fences[[1]] + 1):(fences[[2]] - 1)]))
ggplot2::ggsave("man/figures/readme.png", plot, width = 8, height = 3.6, dpi = 100)
