package main

import (
	"io/fs"
	"regexp"
	"strings"
)

var (
	chartVersion = regexp.MustCompile(`(?m)^version: .*$`)
	appVersion   = regexp.MustCompile(`(?m)^appVersion: .*$`)
)

// chartArchive returns what `helm package` would, with the release as the chart's version and the image's tag.
func chartArchive(release string, repository fs.FS) (file, error) {
	chart, err := fs.Sub(repository, "charts/bylaw")
	if err != nil {
		return file{}, err
	}
	files, err := readTree(chart)
	if err != nil {
		return file{}, err
	}
	number := strings.TrimPrefix(release, "v")
	for i, f := range files {
		if f.name == "Chart.yaml" {
			f.data = chartVersion.ReplaceAllLiteral(f.data, []byte("version: "+number))
			f.data = appVersion.ReplaceAllLiteral(f.data, []byte("appVersion: "+release))
		}
		files[i] = file{name: "bylaw/" + f.name, data: f.data}
	}
	data, err := tarGzip(files)
	return file{name: "bylaw-" + number + ".tgz", data: data}, err
}
