// Command forkguard guards Ansible runs and explains their hangs.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"forkguard/plugin"
)

// Each command's file adds itself to root.
var root = &cobra.Command{
	Use:           "forkguard",
	Short:         "Run Ansible's workers safely, and explain any hang",
	Version:       plugin.Version,
	SilenceUsage:  true,
	SilenceErrors: true,
}

// exitStatus ends a command that has already said all it has to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	err := root.Execute()
	if err == nil {
		return
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	fmt.Fprintln(os.Stderr, "forkguard:", err)
	os.Exit(2)
}
