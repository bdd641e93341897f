package main

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"forkguard/plugin"
	"forkguard/sidecar/procs"
	"forkguard/sidecar/supervisor"
)

func init() {
	var config supervisor.Config
	command := &cobra.Command{
		Use:    "sidecar --dir DIR --controller PID [--early --notice-after SECONDS | --continues RUN] [-- TEMPLATE COMMAND...]",
		Short:  "Supervise one run; the shim starts this",
		Hidden: true,
		RunE: func(_ *cobra.Command, template []string) error {
			if !plugin.StartedByHost() {
				return errors.New("only Ansible starts the sidecar; use `forkguard run -- COMMAND` or `forkguard enable`")
			}
			if line, err := net.FileConn(os.Stdin); err == nil { // the shim gives a socket if it has started a deputy
				procs.UseDeputy(line)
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
	command.Flags().BoolVar(&config.Early, "early", false, "watch the controller before its shim attaches")
	command.Flags().Float64Var(&config.NoticeAfter, "notice-after", 0, "seconds before a wait is explained, until then")
	command.Flags().StringVar(&config.StackFolder, "stack-folder", "", "where to answer SIGUSR1, until then")
	command.Flags().StringVar(&config.Continues, "continues", "", "the id of the run whose sidecar this one replaces")
	root.AddCommand(command)
}
