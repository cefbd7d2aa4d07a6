// Command bylaw checks, compiles and enforces policy for shared Kubernetes clusters.
// Under the name kubectl-bylaw it is a kubectl plugin.
package main

import "github.com/bylaw-dev/bylaw/internal/cli"

func main() { cli.Main() }
