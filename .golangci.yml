version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocognit, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    gocognit:
      min-complexity: 25
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bylaw-dev/bylaw]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
