package audit

import (
	"testing"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/ownership"
)

func TestASurveyThatOutlastsItsRulesStartsNoFeed(t *testing.T) {
	kind := &ownership.Kind{Kind: clusterReportKind}
	old := &rules{kinds: kinds{kind.GroupKind(): kind}, judged: []*ownership.Kind{kind}}
	all := &feeds{running: map[runtimeschema.GroupKind]*feed{}}
	all.serve(old)
	s := &survey{rules: all.current(), feeds: all}
	all.serve(&rules{})
	if _, err := s.run(t.Context()); err != nil || !s.early || len(all.running) > 0 {
		t.Errorf("got the error %v, early=%t and %d feeds; want a survey that is to be repeated, and no feed", err, s.early, len(all.running))
	}
}
