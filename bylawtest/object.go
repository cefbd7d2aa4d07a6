package bylawtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// read ends the test unless the value is one object of a known kind. An unknown kind would pass every test.
func (s *Server) read(t testing.TB, value any) *unstructured.Unstructured {
	t.Helper()
	var object *unstructured.Unstructured
	var err error
	switch value := value.(type) {
	case string:
		object, err = parse([]byte(value))
	case []byte:
		object, err = parse(value)
	default:
		object, err = s.marshal(value)
	}
	if err != nil {
		t.Fatalf("bylawtest: %v", err)
	}
	if _, known := s.catalog.Lookup(object.GroupVersionKind()); !known {
		t.Fatalf("bylawtest: no CRD serves %s %s", object.GetAPIVersion(), object.GetKind())
	}
	return object
}

func parse(text []byte) (*unstructured.Unstructured, error) {
	objects, diagnostics := manifest.Parse("the text", text)
	if diagnostics.Has(diag.Error) || len(objects) != 1 {
		return nil, fmt.Errorf("want one object, but the text has %d: %v", len(objects), diagnostics)
	}
	return objects[0].Unstructured, nil
}

func (s *Server) marshal(value any) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	data, err := json.Marshal(value)
	if err == nil {
		err = utiljson.Unmarshal(data, &object.Object)
	}
	if err != nil || object.Object == nil {
		return nil, errors.Join(fmt.Errorf("%T does not marshal to a JSON object", value), err)
	}
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		kind, err := s.kindOf(reflect.Indirect(reflect.ValueOf(value)).Type())
		object.SetGroupVersionKind(kind.GroupVersionKind)
		return object, err
	}
	return object, nil
}

// kindOf stands in for a client's scheme, since Go values rarely have their TypeMeta set. By convention
// a type has the name of its kind, and its package that of the version.
func (s *Server) kindOf(goType reflect.Type) (schema.Kind, error) {
	kinds := slices.DeleteFunc(slices.Clone(s.catalog.Kinds()), func(kind schema.Kind) bool {
		return kind.Kind != goType.Name() || kind.BuiltIn != strings.HasPrefix(goType.PkgPath(), "k8s.io/api/")
	})
	packageName := path.Base(goType.PkgPath())
	if len(kinds) > 1 || versionName.MatchString(packageName) {
		kinds = slices.DeleteFunc(kinds, func(kind schema.Kind) bool { return kind.Version != packageName })
	}
	if len(kinds) != 1 {
		return schema.Kind{}, fmt.Errorf("the name and package of %s do not tell its kind; load its CRD, or set its TypeMeta", goType)
	}
	return kinds[0], nil
}

var versionName = regexp.MustCompile(`^v[0-9]`)
