package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"forkguard/plugin"
	"forkguard/sidecar/supervisor"
)

func init() {
	var config supervisor.Config
	command := &cobra.Command{
		Use:    "sidecar --dir DIR --controller PID [-- TEMPLATE COMMAND...]",
		Short:  "Supervise one run; the shim starts this",
		Hidden: true,
		RunE: func(_ *cobra.Command, template []string) error {
			if !plugin.StartedByHost() {
				return errors.New("only Ansible starts the sidecar; use `forkguard run -- COMMAND` or `forkguard enable`")
			}
			stderr := os.Stderr // go-plugin replaces it
			config.Template, config.Env, config.Stderr = template, plugin.WithoutHandshake(os.Environ()), stderr
			if err := supervisor.Serve(config); err != nil {
				_, _ = fmt.Fprintln(stderr, "forkguard:", err)
				return exitStatus(2)
			}
			return nil
		},
	}
	command.Flags().StringVar(&config.Dir, "dir", "", "the run's private directory")
	command.Flags().IntVar(&config.Controller, "controller", 0, "the controller's pid")
	root.AddCommand(command)
}
