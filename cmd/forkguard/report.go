package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"forkguard/cmd/forkguard/internal/view"
	"forkguard/sidecar/record"
)

func init() {
	var asJSON, list bool
	var page string
	command := &cobra.Command{
		Use:   "report [RUN]",
		Short: "Summarise the last guarded run, or a chosen one",
		Long: `Summarise a guarded run from its record: outcomes, the tasks that forkguard failed
and why, notices, and the slowest tasks. The run may be finished, killed or live.

RUN is a run id or the start of one, the PID that Ansible had, or the path of a
record. Without it, report takes the latest run. Records are kept in
$XDG_STATE_HOME/forkguard/runs, by default under ~/.local/state.`,
		Example: `  forkguard report
  forkguard report --list
  forkguard report 4100 --html run.html
  forkguard report --json | jq '.incidents[] | select(.verdict) | .hosts'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRunID,
		RunE: func(command *cobra.Command, args []string) error {
			if list {
				return listRecords(args)
			}
			path, err := chooseRecord(append(args, "")[0])
			if err != nil {
				return err
			}
			run, err := record.Open(path)
			switch {
			case err != nil:
			case command.Flags().Changed("html"):
				err = writePage(page, run)
			case asJSON:
				err = printIndented(view.Summarize(run))
			default:
				_, err = fmt.Print(view.Summarize(run).Text())
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the summary as JSON, with every failure and incident")
	command.Flags().StringVar(&page, "html", "", "write a self-contained page to `FILE` (- for standard output)")
	command.Flags().BoolVar(&list, "list", false, "list the recorded runs, latest first")
	command.MarkFlagsMutuallyExclusive("json", "html", "list")
	root.AddCommand(command)
}

func printIndented(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func writePage(path string, run *record.Run) error {
	if filepath.Ext(path) == ".jsonl" {
		return fmt.Errorf("--html names the page to write, and %s looks like a record; try: forkguard report %[1]s --html run.html", path)
	}
	var page bytes.Buffer
	if err := view.Page(&page, run); err != nil {
		return err
	}
	if path == "-" {
		_, err := page.WriteTo(os.Stdout)
		return err
	}
	// As private as the record that it shows.
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Wrote", path)
	return nil
}

func storedRecords() ([]record.Stored, error) {
	dir, err := record.Dir()
	if err != nil {
		return nil, err
	}
	return record.List(dir)
}

func listRecords(args []string) error {
	if len(args) > 0 {
		return errors.New("--list takes no RUN")
	}
	stored, err := storedRecords()
	if err == nil {
		_, err = fmt.Print(view.Records(stored))
	}
	return err
}

func completeRunID(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	stored, _ := storedRecords()
	var ids []cobra.Completion
	for _, one := range stored {
		ids = append(ids, one.RunID)
	}
	return ids, cobra.ShellCompDirectiveKeepOrder
}
