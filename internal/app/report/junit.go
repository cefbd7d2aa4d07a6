package report

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
)

type (
	junitCounts struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Skipped  int `xml:"skipped,attr"`
	}
	junitSuites struct {
		XMLName xml.Name `xml:"testsuites"`
		Name    string   `xml:"name,attr"`
		junitCounts
		Suites []*junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		Name string `xml:"name,attr"`
		junitCounts
		Cases []junitCase `xml:"testcase"`
	}
	junitCase struct {
		Name    string        `xml:"name,attr"`
		Class   string        `xml:"classname,attr"`
		File    string        `xml:"file,attr,omitempty"`
		Line    int           `xml:"line,attr,omitempty"`
		Failure *junitProblem `xml:"failure"`
		Error   *junitProblem `xml:"error"`
		Skipped *junitProblem `xml:"skipped"`
		Output  string        `xml:"system-out,omitempty"`
	}
	junitProblem struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
)

func (c *junitCounts) count(test junitCase) {
	c.Tests++
	switch {
	case test.Failure != nil:
		c.Failures++
	case test.Error != nil:
		c.Errors++
	case test.Skipped != nil:
		c.Skipped++
	}
}

// append adds a case to the suite of its class. The cases of a class come one after another.
func (s *junitSuites) append(test junitCase) {
	if len(s.Suites) == 0 || s.Suites[len(s.Suites)-1].Name != test.Class {
		s.Suites = append(s.Suites, &junitSuite{Name: test.Class})
	}
	suite := s.Suites[len(s.Suites)-1]
	suite.Cases = append(suite.Cases, test)
	suite.count(test)
	s.count(test)
}

// appendErrors adds a case for each diagnostic that stopped the work, so that no such run looks green.
func (s *junitSuites) appendErrors(class string, diagnostics diag.List, options Options) {
	for _, d := range diagnostics {
		if options.stops(d) {
			s.append(junitCase{
				Name: strings.TrimSpace(d.ID + " " + d.Position.String()), Class: class, File: d.File, Line: d.Line,
				Error: &junitProblem{Message: d.Message, Text: d.String()},
			})
		}
	}
}

func (s *junitSuites) write(w io.Writer) error {
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	fmt.Fprint(w, xml.Header)
	err := encoder.Encode(s)
	fmt.Fprintln(w)
	return err
}

// junit has a test suite for each file and a test case for each object.
type junit struct {
	out *bufio.Writer
	Options
	suites junitSuites
}

func newJUnit(out *bufio.Writer, options Options) format {
	return &junit{out: out, Options: options, suites: junitSuites{Name: "bylaw check"}}
}

func (j *junit) add(object check.Object) {
	test := junitCase{Name: object.Title(), Class: cmp.Or(object.File, "cluster"), File: object.File, Line: object.Line}
	problem := &junitProblem{Text: findingLines(object)}
	for _, f := range object.Findings {
		if problem.Message == "" && f.Verdict() == object.Verdict {
			problem.Message = f.String()
		}
	}
	switch object.Verdict {
	case eval.Deny:
		test.Failure = problem
	case eval.Unknown:
		test.Error = problem
	default:
		test.Output = problem.Text
	}
	j.suites.append(test)
}

// findingLines returns an object's findings as text shows them.
func findingLines(object check.Object) string {
	var lines strings.Builder
	Style{}.findings(&lines, "", object)
	return lines.String()
}

func (j *junit) finish(_ Tally, diagnostics diag.List) error {
	j.suites.appendErrors("input", diagnostics, j.Options)
	return j.suites.write(j.out)
}
