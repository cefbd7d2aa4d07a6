// Package report prints verdicts, test results and diagnostics, for people and for programs.
package report
