# Two models of diamond prices, fitted on half of ggplot2's diamonds and checked on the rest.

library(calibins)

set.seed(1)
diamonds <- ggplot2::diamonds
chosen <- sample(nrow(diamonds), nrow(diamonds) / 2)
test <- diamonds[-chosen, ]
test$linear <- predict(lm(price ~ carat + clarity + color, diamonds[chosen, ]), test)
test$log_linear <- exp(predict(
  lm(log(price) ~ log(carat) + clarity + color, diamonds[chosen, ]),
  test
))

cal <- calibration_bins(test, price, c(linear, log_linear), bins = c(10, 50))
print(cal)
print(summary(cal))

ggplot2::ggsave("demo.png", autoplot(cal), width = 9, height = 4.5, dpi = 120)
message("The plot is in demo.png.")
