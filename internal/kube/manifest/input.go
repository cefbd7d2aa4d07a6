package manifest

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bylaw-dev/bylaw/internal/diag"
)

var errNoFiles = errors.New("the folder holds no .yaml, .yml or .json file")

// StdinName is the file name of objects that were read from standard input.
const StdinName = "<stdin>"

// Input is a list of files. It can be read more than once, even if one is a pipe, but not concurrently.
type Input struct {
	files []*file
	// made holds what Add was given.
	made    []*document
	rewrite func(*Object)
	skip    func(path string, isFolder bool) bool
	skipped int
	// heldList is set once a List has been read.
	heldList atomic.Bool
}

type file struct {
	// input is nil for a text that is parsed alone.
	input *Input
	name  string
	// piped is true if the name leads to no file that a person could edit.
	piped bool
	// inFolder is true if the user named a folder, and not this file.
	inFolder bool
	// kindless is true if a map needs no apiVersion and kind to count as an object.
	kindless bool
	open     func() (io.ReadCloser, error)
}

// Open lists the files at the paths, without reading them. A path is a file, - for stdin, or a folder,
// which stands for the .yaml, .yml and .json files at any depth whose names and folders start with no dot.
// A path that cannot be read gives a diagnostic when the input is.
func Open(paths []string, stdin io.Reader) *Input {
	return Walk(paths, stdin, func(string, bool) bool { return false })
}

// Walk is Open, but asks of each file and folder that it finds in a folder whether to skip it.
func Walk(paths []string, stdin io.Reader, skip func(path string, isFolder bool) bool) *Input {
	input := &Input{skip: skip}
	for _, path := range paths {
		switch {
		case path != "-":
			input.add(path, nil)
		case stdin == nil:
			input.addFailure(StdinName, errors.New("standard input cannot be used here"))
		default:
			input.files = append(input.files, &file{name: StdinName, piped: true, open: replayable(func() (io.ReadCloser, error) {
				return io.NopCloser(stdin), nil
			})})
		}
	}
	for _, f := range input.files {
		f.input = input
	}
	return input
}

// Names returns the names of the files.
func (in *Input) Names() []string {
	names := make([]string, len(in.files))
	for i, f := range in.files {
		names[i] = f.name
	}
	return names
}

// PassOver drops files that were found in folders. One that the user named stays.
func (in *Input) PassOver(unwanted func(name string) bool) {
	in.files = slices.DeleteFunc(in.files, func(f *file) bool { return f.inFolder && unwanted(f.name) })
}

// Add appends objects that were not read from the input's files, and what there is to say of them.
func (in *Input) Add(objects []*Object, diagnostics diag.List) {
	in.made = append(in.made, &document{notices: diagnostics})
	for _, o := range objects {
		in.made = append(in.made, &document{made: o})
	}
}

// Rewrite has each object of a file changed as it is read. The function is called concurrently.
func (in *Input) Rewrite(rewrite func(*Object)) { in.rewrite = rewrite }

// HeldList reports whether a List was read. An empty one, unlike an empty file, says that there is nothing.
func (in *Input) HeldList() bool { return in.heldList.Load() }

func (in *Input) addFailure(name string, err error) {
	in.files = append(in.files, &file{name: name, open: func() (io.ReadCloser, error) { return nil, err }})
}

// add lists a path that lies in the given folders, outermost first.
func (in *Input) add(path string, folders []os.FileInfo) {
	info, err := os.Stat(path)
	inFolder := len(folders) > 0
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	switch {
	case inFolder && in.skip(path, err == nil && info.IsDir()):
		in.skipped++
	case err == nil && info.IsDir():
		// A link may lead back to a folder above it.
		if !slices.ContainsFunc(folders, func(above os.FileInfo) bool { return os.SameFile(above, info) }) {
			in.addFolder(path, append(folders, info))
		}
	case inFolder && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
	case err != nil:
		in.addFailure(path, err)
	case info.Mode().IsRegular():
		in.files = append(in.files, &file{name: path, inFolder: inFolder, open: open})
	case !inFolder:
		in.files = append(in.files, &file{name: path, piped: true, open: replayable(open)})
	}
}

func (in *Input) addFolder(path string, folders []os.FileInfo) {
	before, skipped := len(in.files), in.skipped
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			in.add(filepath.Join(path, entry.Name()), folders)
		}
	}
	if err != nil {
		in.addFailure(path, err)
	} else if len(folders) == 1 && len(in.files) == before && in.skipped == skipped {
		in.addFailure(path, errNoFiles)
	}
}

// replayable lets a pipe be opened again. It keeps what the first reader took, compressed, since
// manifests shrink to a small part of their size and a temporary file may hold Secrets.
func replayable(open func() (io.ReadCloser, error)) func() (io.ReadCloser, error) {
	var kept bytes.Buffer
	var compressor *flate.Writer
	return func() (io.ReadCloser, error) {
		if compressor != nil {
			err := compressor.Close()
			return flate.NewReader(bytes.NewReader(kept.Bytes())), err
		}
		pipe, err := open()
		if err != nil {
			return nil, err
		}
		compressor, err = flate.NewWriter(&kept, flate.BestSpeed)
		return struct {
			io.Reader
			io.Closer
		}{io.TeeReader(pipe, compressor), pipe}, err
	}
}

func (in *Input) documents() iter.Seq[*document] {
	return func(yield func(*document) bool) {
		for _, file := range in.files {
			if !file.documents(yield) {
				return
			}
		}
		for _, d := range in.made {
			if !yield(d) {
				return
			}
		}
	}
}

func (f *file) documents(yield func(*document) bool) bool {
	stream, err := f.open()
	if err != nil {
		return yield(&document{file: f, err: err})
	}
	defer stream.Close()
	return split(f, stream, yield)
}
