# R's arithmetic, as calls for dbplyr to translate. Operands and results are doubles.
#
# Where R gives zero, an infinity or NaN, an engine may raise an error or give NULL. So each such
# case is answered before the engine meets it. NaN becomes NULL, since both are missing.

# Between these logs, a result is neither zero nor infinite.
smallest_log <- -744.4
largest_log <- 709.78

remote_double <- function(x, engine) {
  if (!is.numeric(x)) {
    dialect_call(engine, quote(CAST(x %AS% DOUBLE)), x)
  } else if (is.infinite(x)) {
    dbplyr::sql(sprintf("(%s%s)", if (x < 0) "-" else "", engine$infinity))
  } else {
    # dbplyr would keep only 15 digits.
    dbplyr::sql(sql_cast(if (is.na(x)) "NULL" else sql_number(x), engine$double))
  }
}

# Engines sort NaN above all numbers, so a comparison would take it for one.
without_nan <- function(x, engine) {
  if (engine$has_nan) call("NULLIF", x, dbplyr::sql(sql_cast("'NaN'", engine$double))) else x
}

# The conditions and values in turn, and perhaps a last value for all other rows.
remote_cases <- function(...) {
  parts <- list(...)
  if (length(parts) %% 2 == 1) {
    parts <- append(parts, TRUE, length(parts) - 1)
  }
  odd <- seq(1, length(parts), 2)
  call2("case_when", !!!Map(\(when, then) call("~", when, then), parts[odd], parts[odd + 1]))
}

infix <- function(operator, a, b) {
  call("(", call(operator, a, b))
}

unless_zero <- function(x) {
  call("NULLIF", x, 0L)
}

log_size <- function(x) {
  call("log", unless_zero(call("abs", x)))
}

remote_product <- function(a, b, engine, may_vanish) {
  product <- infix("*", a, b)
  if (!engine$traps_underflow || !may_vanish) {
    return(product)
  }
  remote_cases(expr(!!log_size(a) + !!log_size(b) < !!smallest_log), 0L, product)
}

remote_quotient <- function(a, b, engine, may_be_zero = TRUE) {
  may_be_zero <- may_be_zero && !engine$divides_by_zero
  quotient <- infix("/", a, if (may_be_zero) unless_zero(b) else b)
  if (engine$traps_underflow) {
    quotient <- remote_cases(expr(!!log_size(a) - !!log_size(b) < !!smallest_log), 0L, quotient)
  }
  if (!may_be_zero) {
    return(quotient)
  }
  infinite <- infix(
    "*",
    unless_zero(call("sign", without_nan(a, engine))),
    remote_double(Inf, engine)
  )
  remote_cases(infix("==", b, 0L), infinite, quotient)
}

remote_power <- function(a, b, engine) {
  power <- call("POWER", a, b)
  if (engine$has_safe_powers) {
    return(power)
  }
  size <- infix("*", b, log_size(a))
  infinity <- remote_double(Inf, engine)
  remote_cases(
    expr(!!a < 0L & !!b != floor(!!b)),
    NA,
    expr(!!a == 0L & !!b < 0L),
    infinity,
    infix(">", size, largest_log),
    infix("*", call("POWER", call("sign", a), b), infinity),
    infix("<", size, smallest_log),
    0L,
    power
  )
}

# With `native`, the engine's own `%` takes these operands. R's has the sign of the divisor.
remote_remainder <- function(a, b, engine, native) {
  divisor <- unless_zero(b)
  rest <- if (native) {
    infix(engine$remainder, a, divisor)
  } else {
    # The divisor is split into halves whose multiples are exact, or 1 %% 0.1 would be 0.
    times <- call("floor", infix("/", a, divisor))
    spread <- infix("*", b, 2^27 + 1)
    high <- infix("-", spread, infix("-", spread, b))
    expr((!!a - !!times * !!high - !!times * !!infix("-", b, high)))
  }
  remote_cases(expr(sign(!!rest) * sign(!!b) < 0L), infix("+", rest, b), rest)
}

remote_exp <- function(x, engine) {
  if (engine$has_safe_powers) {
    return(call("exp", x))
  }
  x <- without_nan(x, engine)
  remote_cases(
    infix(">", x, largest_log),
    remote_double(Inf, engine),
    infix("<", x, smallest_log),
    0L,
    call("exp", x)
  )
}

# `name` is that of a logarithm or of the square root.
remote_root_or_log <- function(name, x, engine) {
  remote_cases(
    infix(">=", x, remote_double(Inf, engine)),
    x,
    infix(">", x, 0L),
    call(name, x),
    infix("==", x, 0L),
    remote_double(if (name == "sqrt") 0 else -Inf, engine)
  )
}

# `name` is "floor", "ceiling" or "round", in which halves go to the even neighbour.
remote_whole <- function(name, x) {
  whole <- if (name == "round") {
    remote_cases(
      expr(!!x - floor(!!x) == 0.5),
      expr(2L * floor(!!x / 2L + 0.5)),
      expr(floor(!!x + 0.5))
    )
  } else {
    call(name, x)
  }
  # Larger doubles are whole, and some engines round by way of an integer.
  remote_cases(expr(abs(!!x) > 4.5e15), x, whole)
}

remote_truncate <- function(x) {
  remote_cases(infix("<", x, 0L), call("ceiling", x), call("floor", x))
}
