package main

import (
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"forkguard/sidecar/procs"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:    "deputy",
		Short:  "Read processes' waits for the sidecar, under Yama; the shim starts this",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			runtime.GOMAXPROCS(1)
			return procs.ServeAsDeputy(os.Stdin)
		},
	})
}
