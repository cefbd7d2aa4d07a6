package manifest

import (
	"bytes"
	"io"
	"iter"
	"runtime"
	"slices"

	"github.com/bylaw-dev/bylaw/internal/diag"
)

// Read returns the objects at the paths, in order. Open says what a path may be.
// A document that cannot be used gives a diagnostic, and the others are still read.
func Read(paths []string, stdin io.Reader) ([]*Object, diag.List) {
	return Open(paths, stdin).Read()
}

// Read returns all objects of the input.
func (in *Input) Read() ([]*Object, diag.List) { return collect(in.documents()) }

// ReadDocuments is Read for another tool's file, whose documents may lack an apiVersion and a kind.
func ReadDocuments(path string) ([]*Object, diag.List) {
	input := Open([]string{path}, nil)
	for _, f := range input.files {
		f.kindless = true
	}
	return collect(input.documents())
}

// Parse returns the objects in the text of a file.
func Parse(name string, data []byte) ([]*Object, diag.List) {
	return collect(func(yield func(*document) bool) { split(&file{name: name}, bytes.NewReader(data), yield) })
}

// Select returns the objects whose kind is one of those named. It parses only the documents that
// spell out such a name, so it is a cheap first pass for the CRDs that other objects need.
// It leaves diagnostics to Map.
func (in *Input) Select(kinds ...string) []*Object {
	objects, _ := collect(func(yield func(*document) bool) {
		for d := range in.documents() {
			mentioned := d.made != nil || slices.ContainsFunc(kinds, func(kind string) bool { return bytes.Contains(d.text, []byte(kind)) })
			if mentioned && !yield(d) {
				return
			}
		}
	})
	return slices.DeleteFunc(objects, func(o *Object) bool { return !slices.Contains(kinds, o.GetKind()) })
}

// Map parses the input and calls work on each object, on all processors at once. It passes the results
// to emit in input order, on the caller's goroutine. Only a few documents are in memory at any time.
func Map[T any](in *Input, work func(*Object) T, emit func(T)) diag.List {
	return mapDocuments(in.documents(), work, emit)
}

func collect(documents iter.Seq[*document]) (objects []*Object, diagnostics diag.List) {
	diagnostics = mapDocuments(documents, func(o *Object) *Object { return o }, func(o *Object) {
		if o.source != nil {
			o.source.forgetTree()
		}
		objects = append(objects, o)
	})
	return objects, diagnostics
}

// job is the work on one document.
type job[T any] struct {
	document    *document
	results     []T
	diagnostics diag.List
	done        chan struct{}
}

func mapDocuments[T any](documents iter.Seq[*document], work func(*Object) T, emit func(T)) diag.List {
	workers := runtime.GOMAXPROCS(0)
	waiting, inOrder := make(chan *job[T], 16*workers), make(chan *job[T], 16*workers)
	go func() {
		defer close(waiting)
		defer close(inOrder)
		for d := range documents {
			next := &job[T]{document: d, done: make(chan struct{})}
			inOrder <- next
			waiting <- next
		}
	}()
	for range workers {
		go func() {
			for next := range waiting {
				next.run(work)
			}
		}()
	}
	var diagnostics diag.List
	for next := range inOrder {
		<-next.done
		diagnostics = append(diagnostics, next.diagnostics...)
		for _, result := range next.results {
			emit(result)
		}
	}
	return foldSkipped(diagnostics)
}

func (j *job[T]) run(work func(*Object) T) {
	defer close(j.done)
	var objects []*Object
	objects, j.diagnostics = j.document.objects()
	for _, object := range objects {
		j.results = append(j.results, work(object))
	}
}
