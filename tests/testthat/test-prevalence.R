test_that("the odds are multiplied by the ratio of the prevalences' odds", {
  x <- c(a = 0.8, b = 0, c = 1, d = NA)
  expect_equal(adjust_prevalence(x, 0.5, 0.1), c(a = 4 / 13, b = 0, c = 1, d = NA))
  expect_equal(adjust_prevalence(adjust_prevalence(x, 0.3, 0.01), 0.01, 0.3), x)
  expect_equal(adjust_prevalence(1e-300, 0.5, 0.1) * 1e300, 1 / 9)
  expect_identical(adjust_prevalence(double(), 0.5, 0.1), double())
  expect_equal(adjust_prevalence(tibble::tibble(p = 0.8), 0.5, 0.1), tibble::tibble(p = 4 / 13))
  expect_equal(adjust_prevalence(cbind(0.2, 0.8), c(1, 1), c(9, 1)), cbind(9, 4) / 13)
})

test_that("classes are adjusted as a new prior would, however they are named", {
  skip_if_not_installed("MASS")
  fit <- MASS::lda(Species ~ Sepal.Length, iris)
  prior <- c(setosa = 0.1, versicolor = 0.3, virginica = 0.6)
  chances <- predict(fit, iris)$posterior
  expected <- predict(fit, iris, prior = prior)$posterior
  expect_equal(adjust_prevalence(chances, table(iris$Species), rev(prior)), expected)
  as_frame <- \(x) setNames(as.data.frame(x), paste0(".pred_", colnames(x)))
  expect_equal(adjust_prevalence(as_frame(chances), c(1, 1, 1), rev(prior)), as_frame(expected))
})

test_that("what is no probability or prevalence is refused", {
  expect_refusal(adjust_prevalence(c(0.5, 80), 0.5, 0.1), "from 0 to 1.*80")
  expect_refusal(adjust_prevalence("0.5", 0.5, 0.1), "of numbers")
  expect_refusal(adjust_prevalence(0.5, 0.5), "must all be supplied")
  expect_refusal(adjust_prevalence(0.5, 50, 0.1), "`from` must be one number between")
  expect_refusal(adjust_prevalence(cbind(0.2, 0.3), 1:2, 1:2), "adjust each on its own")
  expect_refusal(adjust_prevalence(cbind(0.2, 0.8), 0.5, 0.1), "each of the 2 classes")
  expect_refusal(adjust_prevalence(cbind(a = 0.2, b = 0.8), 1:2, c(a = 1, c = 2)), 'column "b"')
})

test_that("named prevalences are matched to each other where the columns have no names", {
  adjusted <- adjust_prevalence(cbind(0.8, 0.2), c(yes = 0.5, no = 0.5), c(no = 0.9, yes = 0.1))
  expect_equal(adjusted, cbind(4, 9) / 13)
  expect_error(adjust_prevalence(cbind(0.8, 0.2), 0.5, 0.1), "only the event's column")
})

test_that("many rows, missing ones, whole numbers and none keep their shape", {
  withr::local_seed(1)
  x <- prop.table(matrix(rexp(9e4), ncol = 3, dimnames = list(1:3e4, letters[1:3])), 1)
  x[2000, 2] <- NA
  expect_equal(adjust_prevalence(x, c(1, 1, 1), 1:3), prop.table(t(t(x) * 1:3), 1))
  expect_identical(adjust_prevalence(x[0, ], 1:3, 1:3), x[0, ])
  expect_identical(adjust_prevalence(c(0L, 1L, NA), 0.5, 0.1), c(0, 1, NA))
  expect_identical(adjust_prevalence(c(-1e-13, 1 + 1e-13), 0.5, 0.1), c(0, 1))
  expect_identical(adjust_prevalence(cbind(NA, 0.5), 1:2, 2:1), cbind(NA_real_, NA_real_))
})
