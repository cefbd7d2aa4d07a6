package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

// sarif is SARIF 2.1.0, for code scanning. The results come before the rules, so that they can stream.
type sarif struct {
	stream
	Options
	rules     []sarifRule
	ruleIndex map[string]int
}

type (
	sarifText struct {
		Text string `json:"text"`
	}
	sarifRule struct {
		ID               string    `json:"id"`
		ShortDescription sarifText `json:"shortDescription"`
	}
	sarifResult struct {
		RuleID              string            `json:"ruleId"`
		RuleIndex           int               `json:"ruleIndex"`
		Level               string            `json:"level"`
		Message             sarifText         `json:"message"`
		Locations           []sarifLocation   `json:"locations"`
		PartialFingerprints map[string]string `json:"partialFingerprints"`
		Properties          sarifProperties   `json:"properties"`
	}
	sarifProperties struct {
		Action v1alpha1.Action `json:"action"`
		Result eval.Outcome    `json:"result"`
		Path   string          `json:"path,omitempty"`
	}
	sarifLocation struct {
		Physical sarifPhysical  `json:"physicalLocation,omitzero"`
		Logical  []sarifLogical `json:"logicalLocations,omitempty"`
	}
	sarifPhysical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region,omitzero"`
	}
	sarifLogical struct {
		Name string `json:"fullyQualifiedName"`
		Kind string `json:"kind"`
	}
	sarifDriver struct {
		Name           string      `json:"name"`
		Version        string      `json:"version,omitempty"`
		InformationURI string      `json:"informationUri"`
		Rules          []sarifRule `json:"rules"`
	}
	sarifInvocation struct {
		Successful    bool                `json:"executionSuccessful"`
		Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
	}
	sarifNotification struct {
		Descriptor struct {
			ID string `json:"id"`
		} `json:"descriptor"`
		Level     string          `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations,omitempty"`
	}
)

func newSARIF(out *bufio.Writer, options Options) format {
	s := &sarif{stream: stream{out: out}, Options: options, rules: []sarifRule{}, ruleIndex: map[string]int{}}
	s.raw(`{"version": "2.1.0", "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "runs": [{"results": [`)
	return s
}

func (s *sarif) add(object check.Object) {
	for _, f := range object.Findings {
		// The fingerprint leaves the line out, so that an alert survives edits above it.
		fingerprint := sha256.Sum256([]byte(strings.Join([]string{object.File, object.Title(), f.ID(), f.Path}, "\x00")))
		s.item(sarifResult{
			RuleID: f.ID(), RuleIndex: s.indexOf(f.ID()), Level: sarifLevel(f),
			Message: sarifMessage(object.Title() + ": " + f.String()),
			Locations: []sarifLocation{{
				Physical: physical(diag.Position{File: object.File, Line: f.Line}),
				Logical:  []sarifLogical{{Name: object.Title(), Kind: "resource"}},
			}},
			PartialFingerprints: map[string]string{"bylaw/v1": hex.EncodeToString(fingerprint[:16])},
			Properties:          sarifProperties{Action: f.Action, Result: f.Result, Path: f.Path},
		})
	}
}

func (s *sarif) indexOf(rule string) int {
	if _, known := s.ruleIndex[rule]; !known {
		s.ruleIndex[rule] = len(s.rules)
		s.rules = append(s.rules, sarifRule{ID: rule, ShortDescription: sarifText{cmp.Or(s.Policies.Descriptions[rule], rule)}})
	}
	return s.ruleIndex[rule]
}

func sarifLevel(f check.Finding) string {
	switch {
	case f.Verdict() == eval.Deny:
		return "error"
	case f.Verdict() == eval.Allow || f.Action == v1alpha1.Audit:
		return "note"
	}
	return "warning"
}

// sarifMessage keeps "[text](target)" from becoming a link, as it would even in SARIF's plain text.
func sarifMessage(text string) sarifText {
	if !strings.Contains(text, "](") {
		return sarifText{text}
	}
	return sarifText{strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`).Replace(text)}
}

// physical returns a location in a file. It is empty for standard input and for a live object.
func physical(position diag.Position) (location sarifPhysical) {
	if position.File == "" || position.File == manifest.StdinName {
		return location
	}
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(position.File))}
	if filepath.IsAbs(position.File) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	location.Artifact.URI, location.Region.StartLine = uri.String(), position.Line
	return location
}

func (s *sarif) finish(_ Tally, diagnostics diag.List) error {
	invocation := sarifInvocation{Successful: true}
	for _, d := range diagnostics {
		note := sarifNotification{Level: "warning", Message: sarifMessage(d.String())}
		note.Descriptor.ID = d.ID
		if s.stops(d) {
			note.Level, invocation.Successful = "error", false
		}
		if location := physical(d.Position); location != (sarifPhysical{}) {
			note.Locations = []sarifLocation{{Physical: location}}
		}
		invocation.Notifications = append(invocation.Notifications, note)
	}
	s.closeList()
	s.raw(`, "tool": {"driver": `)
	s.value(sarifDriver{Name: "bylaw", Version: s.Version, InformationURI: "https://github.com/bylaw-dev/bylaw", Rules: s.rules})
	s.raw("},\n" + `"invocations": [`)
	s.value(invocation)
	s.raw("]}]}\n")
	return s.err
}
