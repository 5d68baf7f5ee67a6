# Writes terms.json: R's model matrices, for the rows fitted and for new ones. Run it from this folder.
suppressMessages({library(splines); library(jsonlite)})
i <- 1:24
rows <- data.frame(age = round(55 + 14 * sin(1.7 * i), 1), dose = round(exp(cos(2.3 * i)), 2), grade = i %% 3 + 1,
                   stage = c("I", "II", "III")[(i %/% 2) %% 3 + 1], sex = c("F", "M")[(i %/% 5) %% 2 + 1])
new <- transform(rows[1:6, ], age = c(20, 41, 50, 60.5, 69, 95))
formulas <- c(
  "ns(age, df = 3)", "ns(age, 1)", "ns(log(dose), 4) + sex", "ns(age, knots = c(50, 60), Boundary.knots = c(45, 65))",
  "bs(age, df = 5)", "poly(age, 3)", "poly(age, 2, raw = TRUE)", "age + I(age^2) + sqrt(dose) + log1p(dose)",
  "age * stage", "age:stage", "stage * sex", "stage + stage:sex", "(age + dose):sex", "ns(age, 2) * sex",
  "age * dose * sex - age:dose:sex", "factor(grade) + scale(age)", "relevel(factor(stage), ref = 'II')",
  "C(factor(stage), contr.sum)", "pmax(age - 60, 0) + ifelse(sex == 'M' & age > 50, dose, 0)")
matrices <- function(text) {
  frame <- model.frame(reformulate(text), rows)
  later <- suppressWarnings(model.frame(terms(frame), new, xlev = .getXlevels(terms(frame), frame)))
  fitted <- model.matrix(terms(frame), frame)
  list(fitted = unname(fitted[, -1, drop = FALSE]),
       new = unname(model.matrix(terms(frame), later, attr(fitted, "contrasts"))[, -1, drop = FALSE]))
}
write_json(list(rows = rows, new = new, formulas = sapply(formulas, matrices, simplify = FALSE)), "terms.json",
           digits = 12, dataframe = "columns")
