// Chart replaces the generated files of the Helm chart. It runs in the root of the repository.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bylaw-dev/bylaw/internal/app/install"
)

const folder = "charts/bylaw/generated"

func main() {
	if err := generate(); err != nil {
		fmt.Fprintln(os.Stderr, "chart:", err)
		os.Exit(1)
	}
}

func generate() error {
	files, err := install.ChartFiles()
	if err != nil {
		return err
	}
	err = errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o755))
	for name, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), data, 0o644))
	}
	return err
}
