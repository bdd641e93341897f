package ansiblecfg

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"forkguard/cmd/forkguard/internal/install"
	"forkguard/sidecar/record"
)

// Checkup is what Check found. The configuration is guarded if there is no problem.
type Checkup struct {
	Ansible  *Ansible
	Config   string // "" if Ansible reads no file
	Mode     string
	Proof    record.Task // the task that ran under guard
	Problems []Problem
	Notes    []string
}

// Problem is one reason why playbooks are not guarded.
type Problem struct{ What, Fix string }

// The task needs no privilege, whatever the configuration says, and runs under any --tags.
const proofPlaybook = `- name: forkguard check
  hosts: forkguard-check
  gather_facts: false
  become: false
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: forkguard check
      ping:
      tags: always
`

// Check runs one real task with the user's own configuration, and takes the
// run's record as the proof that it was guarded.
func Check(ctx context.Context, shim install.Shim) (*Checkup, error) {
	ansible, err := findAnsible(ctx)
	if err != nil {
		return nil, err
	}
	where := ansibleSearch()
	c := &Checkup{Ansible: ansible, Config: where.inUse(), Notes: where.warnings(where.target(""))}
	settings, err := ansible.settings(ctx, where.target(""))
	if err != nil {
		c.problem("Ansible rejects its configuration: "+err.Error(), "Correct that, then run `forkguard check` again.")
		return c, nil
	}
	run, failure, err := ansible.prove(ctx, shim)
	if err != nil {
		return nil, err
	}
	if run == nil || len(run.Tasks) == 0 || failure != "" {
		c.explain(ctx, settings, shim.SitePackages, failure)
		return c, nil
	}
	c.Mode, c.Proof = run.Header.Mode, run.Tasks[0]
	for _, fallback := range run.Fallbacks {
		c.Notes = append(c.Notes, fmt.Sprintf("%s: %s", fallback.Kind, fallback.Reason))
	}
	if settings["DEFAULT_LOAD_CALLBACK_PLUGINS"] != "True" && !byStrategy(settings) {
		c.Notes = append(c.Notes, "Ad hoc `ansible` commands load no callbacks. "+
			"Guard them with `bin_ansible_callbacks = True`, or `forkguard run -- ansible ...`.")
	}
	if ansible.needsEarlyPlugin(settings[collectionsSetting], shim.SitePackages) {
		const unwatched = "Nothing is watched while the inventory is read. "
		if inventoryOverridden() {
			c.Notes = append(c.Notes, unwatched+"Add "+earlyPlugin+" to "+inventoryVariable+".")
		} else if !strings.Contains(settings[inventorySetting]+os.Getenv(inventoryVariable), earlyPlugin) {
			c.Notes = append(c.Notes, unwatched+"Run `forkguard enable` again.")
		}
	}
	if err := recordsWritable(); err != nil {
		c.Notes = append(c.Notes, fmt.Sprintf("Runs will keep no record (%v). Set XDG_STATE_HOME to a writable directory.", err))
	}
	return c, nil
}

func (c *Checkup) problem(what, fix string) { c.Problems = append(c.Problems, Problem{what, fix}) }

// prove returns the record of the task's run, if it left one, and why it failed, if it did.
func (a *Ansible) prove(ctx context.Context, shim install.Shim) (run *record.Run, failure string, err error) {
	scratch, err := os.MkdirTemp("", "forkguard-")
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	playbook := filepath.Join(scratch, "check.yml")
	if err := os.WriteFile(playbook, []byte(proofPlaybook), 0o600); err != nil {
		return nil, "", err
	}
	// The hook of an enclosing `forkguard run` would guard any configuration.
	pythonPath := slices.DeleteFunc(filepath.SplitList(os.Getenv("PYTHONPATH")), func(dir string) bool { return dir == shim.HookDir() })
	env := append(os.Environ(), "PYTHONPATH="+strings.Join(pythonPath, string(filepath.ListSeparator)),
		"XDG_STATE_HOME="+scratch, inventoryVariable+"=host_list", "ANSIBLE_RETRY_FILES_ENABLED=0",
		"ANSIBLE_ASK_PASS=0", "ANSIBLE_BECOME_ASK_PASS=0", "ANSIBLE_ASK_VAULT_PASS=0")
	stdout, stderr, failed := a.run(ctx, env, "ansible-playbook", "--inventory", "forkguard-check,", playbook)
	if failed != nil {
		failure = cmp.Or(gist(stdout+"\n"+stderr), failed.Error())
	}
	if stored, _ := record.List(record.DirIn(scratch)); len(stored) > 0 {
		run, err = record.Open(stored[0].Path)
	}
	return run, failure, err
}

// explain finds every reason that it can, so that one round of fixes is enough.
func (c *Checkup) explain(ctx context.Context, settings map[string]string, sitePackages, failure string) {
	a := c.Ansible
	const enable = "Run `forkguard enable`."
	inFile := strings.Contains(settings[a.callbacksSetting()], "'"+Callback+"'")
	switch name := override(a.callbackKeys(), Callback); {
	case byStrategy(settings):
	case name != "":
		c.problem(name+" is set, overrides any file, and does not list "+Callback+".", "Add "+Callback+" to it, or unset it.")
	case !inFile && !isSet(a.callbackKeys()):
		c.problem(fmt.Sprintf("Ansible %s reads `%s`, which does not list %s.", a.Version, a.callbackKeys()[0], Callback), enable)
	}
	if !a.findsCallback(ctx, os.Environ()) {
		what := "Ansible does not find the forkguard.core collection, which is in " + sitePackages + "."
		if name := override(a.collectionKeys(), sitePackages); name != "" {
			c.problem(what, "Add that directory to "+name+", which overrides any file.")
		} else {
			c.problem(what, enable)
		}
	}
	if failure != "" {
		c.problem("The test task did not succeed: "+failure, "Correct that, then run `forkguard check` again.")
	}
	if len(c.Problems) == 0 {
		c.problem("The callback is enabled and found, yet the test task ran unguarded.",
			"Run a playbook with -vvv, and read Ansible's warning about "+Callback+".")
	}
}

func byStrategy(settings map[string]string) bool {
	return strings.HasPrefix(settings["DEFAULT_STRATEGY"], collection)
}

func isSet(keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return os.Getenv(variable(key)) != "" })
}

// recordsWritable tests the records' directory, or else the nearest one above that exists.
func recordsWritable() error {
	dir, err := record.Dir()
	if err != nil {
		return err
	}
	for err = unix.Access(dir, unix.W_OK); os.IsNotExist(err); err = unix.Access(dir, unix.W_OK) {
		dir = filepath.Dir(dir)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	return nil
}
