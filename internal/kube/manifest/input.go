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
)

// StdinName is the file name of objects that were read from standard input.
const StdinName = "<stdin>"

// Input is a list of files. It can be read more than once, even if one is a pipe, but not concurrently.
type Input struct {
	files []*file
}

type file struct {
	name string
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
	input := &Input{}
	for _, path := range paths {
		switch {
		case path != "-":
			input.add(path, nil)
		case stdin == nil:
			input.addFailure(StdinName, errors.New("standard input cannot be used here"))
		default:
			input.files = append(input.files, &file{name: StdinName, open: replayable(func() (io.ReadCloser, error) {
				return io.NopCloser(stdin), nil
			})})
		}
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

func (in *Input) addFailure(name string, err error) {
	in.files = append(in.files, &file{name: name, open: func() (io.ReadCloser, error) { return nil, err }})
}

// add lists a path that lies in the given folders, outermost first.
func (in *Input) add(path string, folders []os.FileInfo) {
	info, err := os.Stat(path)
	inFolder := len(folders) > 0
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	switch {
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
		in.files = append(in.files, &file{name: path, open: replayable(open)})
	}
}

func (in *Input) addFolder(path string, folders []os.FileInfo) {
	before := len(in.files)
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			in.add(filepath.Join(path, entry.Name()), folders)
		}
	}
	if err != nil {
		in.addFailure(path, err)
	} else if len(folders) == 1 && len(in.files) == before {
		in.addFailure(path, errors.New("the folder holds no .yaml, .yml or .json file"))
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
