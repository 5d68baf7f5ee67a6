# Runs the user's R code for simstudy. Requests and replies are values on two binary pipes; see wire.py.
local({
  descriptors <- commandArgs(trailingOnly = TRUE)
  requests <- file(file.path("/dev/fd", descriptors[1]), "rb", raw = TRUE)
  replies <- file(file.path("/dev/fd", descriptors[2]), "wb", raw = TRUE)
  MISSING_TEXT <- "\001"
  KEPT <- c("names", "levels", "dim")

  loaded <- new.env()  # the user's functions, by key
  returned <- new.env()  # the functions that they returned, by number
  count <- 0L

  read_texts <- function(n) {
    texts <- readBin(requests, "character", n)
    Encoding(texts) <- "UTF-8"
    texts[texts == MISSING_TEXT] <- NA
    texts
  }

  read_value <- function() {
    head <- readBin(requests, "integer", 3L)
    if (length(head) < 3L) {  # Python has gone, and the study's folder may have too
      setwd("/")
      quit(save = "no")
    }
    n <- head[2L]
    value <- switch(head[1L],
      NULL,
      readBin(requests, "double", n),
      readBin(requests, "integer", n),
      readBin(requests, "logical", n),
      read_texts(n),
      lapply(seq_len(n), function(i) read_value())
    )
    for (i in seq_len(head[3L])) {
      name <- readBin(requests, "character")
      attr(value, name) <- read_value()
    }
    value
  }

  # As raw vectors first, so that a value which cannot be sent leaves nothing half written.
  as_bytes <- function(value, place = "the result") {
    if (inherits(value, "try-error")) value <- attr(value, "condition")
    if (inherits(value, "condition")) return(tagged(8L, 1L, as_bytes(described(value))))
    if (is.function(value)) {
      count <<- count + 1L
      returned[[as.character(count)]] <- value
      return(tagged(7L, count, as_bytes(length(formals(value)))))
    }
    if (inherits(value, c("Date", "POSIXt", "difftime"))) stop(place, " holds dates; make numbers of them")
    payload <- switch(typeof(value),
      "NULL" = raw(),
      double = writeBin(as.double(value), raw()),
      integer = , logical = writeBin(as.integer(value), raw()),
      character = writeBin(enc2utf8(replace(as.vector(value), is.na(value), MISSING_TEXT)), raw(), useBytes = TRUE),
      list = unlist(lapply(seq_along(value), function(i) {
        as_bytes(.subset2(value, i), paste0(place, "$", names(value)[i]))
      })),
      stop(place, " is of the type ", typeof(value), "; allowed: numbers, text, data frames, functions and lists of them")
    )
    tag <- match(typeof(value), c("NULL", "double", "integer", "logical", "character", "list"))
    kept <- attributes(value)
    kept <- kept[names(kept) %in% KEPT]
    if (is.data.frame(value)) kept$class <- "data.frame"
    c(
      writeBin(c(tag, length(value), length(kept)), raw()), payload,
      unlist(lapply(names(kept), function(name) c(writeBin(name, raw()), as_bytes(kept[[name]]))))
    )
  }

  tagged <- function(tag, n, payload) c(writeBin(c(tag, n, 0L), raw()), payload)

  described <- function(condition) {
    call <- conditionCall(condition)
    is_ours <- is.null(call) || !is.name(call[[1L]]) || as.character(call[[1L]]) %in% c("as_bytes", "doTryCatch")
    where <- if (is_ours) "" else paste0("in ", as.character(call[[1L]]), "(): ")
    c(class(condition)[1L], paste0(where, trimws(paste(conditionMessage(condition), collapse = " "))))
  }

  failure <- function(class) function(...) stop(errorCondition(paste0(...), class = class))

  # Every call in some code, at any depth.
  calls_in <- function(code) {
    if (!is.call(code) && !is.expression(code) && !is.pairlist(code)) return(list())
    parts <- as.list(code)
    parts <- parts[vapply(parts, function(part) !missing(part), NA)]
    c(if (is.call(code)) list(code), unlist(lapply(unname(parts), calls_in), recursive = FALSE))
  }

  first_arguments <- function(calls, functions, kinds) {
    wanted <- Filter(function(call) {
      length(call) > 1L && is.name(call[[1L]]) && as.character(call[[1L]]) %in% functions && typeof(call[[2L]]) %in% kinds
    }, calls)
    as.list(unique(vapply(wanted, function(call) as.character(call[[2L]]), "")))
  }

  parsed <- function(text, file) parse(text = text, keep.source = FALSE, srcfile = file, encoding = "UTF-8")

  jobs <- list(
    # What a file is, without running it.
    inspect = function(text, file) {
      code <- parsed(text, file)
      calls <- calls_in(code)
      functions <- list()
      for (one in code) {
        is_function <- is.call(one) && length(one) == 3L && deparse(one[[1L]])[1L] %in% c("<-", "=") &&
          is.call(one[[3L]]) && identical(one[[3L]][[1L]], quote(`function`))
        if (is_function) {
          arguments <- one[[3L]][[2L]]
          functions[[deparse(one[[2L]])[1L]]] <- lapply(as.list(arguments), identical, quote(expr = ))
        }
      }
      loading <- c("::", ":::", "library", "require", "requireNamespace", "loadNamespace")
      list(
        code = paste(deparse(code, control = c("keepInteger", "keepNA", "digits17")), collapse = "\n"),
        packages = first_arguments(calls, loading, c("symbol", "character")),
        sources = first_arguments(calls, "source", "character"),
        arguments = functions
      )
    },

    # Of R, and of some packages with all that they import.
    versions = function(packages) {
      found <- list(R = paste(R.version$major, R.version$minor, sep = "."))
      while (length(packages <- setdiff(packages, names(found)))) {
        about <- suppressWarnings(utils::packageDescription(packages[1L]))
        found[[packages[1L]]] <- if (is.list(about)) about$Version else "not installed"
        if (is.list(about)) {
          needed <- unlist(strsplit(c("", about$Depends, about$Imports), ","))
          packages <- c(packages, setdiff(trimws(sub("\\(.*", "", gsub("\n", " ", needed))), ""))
        }
      }
      found
    },

    # The files run from the texts that were hashed, which a worker may not have on its disk.
    load = function(key, texts, name, packages) {
      helpers <- new.env(parent = globalenv())
      home <- new.env(parent = helpers)
      run <- function(file) for (one in parsed(texts[[file]], file)) eval(one, home)
      helpers$not_estimable <- failure("not_estimable")
      helpers$not_converged <- failure("not_converged")
      helpers$source <- function(file, ...) {
        if (is.character(file) && file %in% names(texts)) run(file) else base::source(file, local = home)
      }
      for (package in packages) requireNamespace(package, quietly = TRUE)
      suppressPackageStartupMessages(run(names(texts)[1L]))
      if (!is.function(home[[name]])) {
        stop("it has no function ", name, "; it has: ", paste(utils::lsf.str(home), collapse = ", "), call. = FALSE)
      }
      loaded[[key]] <- home[[name]]
      NULL
    },

    call = function(key, arguments, seed) {
      if (!is.null(seed)) assign(".Random.seed", c(10403L, 624L, seed), globalenv())
      do.call(if (is.character(key)) loaded[[key]] else returned[[as.character(key)]], arguments)
    }
  )

  repeat {
    request <- read_value()  # the job, its arguments, and the returned functions that are no longer needed
    if (length(request[[3L]])) rm(list = as.character(request[[3L]]), envir = returned)
    warned <- character()
    reply <- tryCatch(
      withCallingHandlers(as_bytes(do.call(jobs[[request[[1L]]]], request[[2L]])), warning = function(condition) {
        warned <<- union(warned, described(condition)[2L])
        tryInvokeRestart("muffleWarning")
      }),
      error = as_bytes
    )
    writeBin(c(reply, as_bytes(as.list(warned))), replies)
    flush(replies)
  }
})
