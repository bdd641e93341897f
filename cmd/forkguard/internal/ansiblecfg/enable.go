package ansiblecfg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Enable plans the edit that guards the Ansible on PATH. config is the file to edit,
// or "" for the one in use; sitePackages is the directory that holds the collection.
func Enable(ctx context.Context, config, sitePackages string) (*Change, *Ansible, error) {
	where := ansibleSearch()
	change, err := openChange(where.target(config))
	if err != nil {
		return nil, nil, err
	}
	if change.Creates {
		if err := where.mayCreate(change.Path); err != nil {
			return nil, nil, err
		}
		change.after = fileMark + "\n"
	}
	change.Warnings = where.warnings(change.Path)
	if err := editable(change.before); err != nil {
		return nil, nil, fmt.Errorf("%s is untouched: %w", change.Path, err)
	}
	ansible, err := findAnsible(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := ansible.plan(ctx, change, sitePackages); err != nil {
		return nil, nil, fmt.Errorf("%s is untouched: %w", change.Path, err)
	}
	return change, ansible, nil
}

func editable(text string) error {
	if line := strings.TrimSpace(text); strings.Contains(line, "\r") && !strings.Contains(line, "\n") {
		return errors.New("its lines end in a bare CR, so Ansible takes it for one line and reads no setting; save it with LF")
	}
	_, err := parse(text)
	return err
}

func (a *Ansible) plan(ctx context.Context, change *Change, sitePackages string) error {
	scratch, err := os.MkdirTemp("", "forkguard-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	// Both texts are read under one name, since values can be relative to it.
	draft := filepath.Join(scratch, filepath.Base(change.Path))
	read := func(text string) (map[string]string, error) {
		if err := os.WriteFile(draft, []byte(text), 0o600); err != nil {
			return nil, err
		}
		settings, err := a.settings(ctx, draft)
		if err != nil {
			return nil, errors.New(strings.ReplaceAll(err.Error(), draft, change.Path))
		}
		return settings, nil
	}
	before, err := read(change.before)
	if err != nil {
		return fmt.Errorf("this Ansible rejects it: %w", err)
	}

	needed := addition{callbackKeys: a.callbackKeys(), collectionKeys: a.collectionKeys()}
	existing := change.Path
	if change.Creates {
		existing = draft
	}
	if !a.findsCallback(ctx, fileAlone(existing)) {
		if strings.ContainsAny(sitePackages, ":;$\n") {
			return fmt.Errorf("a collections path cannot name %q; install forkguard somewhere else", sitePackages)
		}
		needed.collections, needed.defaultPath = sitePackages, defaultPath(before[collectionsSetting])
	}
	if a.needsEarlyPlugin(before[collectionsSetting]+needed.collections, sitePackages) {
		needed.inventoryPlugins = strings.ReplaceAll(strings.Trim(before[inventorySetting], "[]"), "'", "")
	}
	if change.after, err = add(change.after, needed); err != nil {
		return err
	}
	change.Warnings = append(change.Warnings, a.overrides(change.after, sitePackages)...)
	if !change.Needed() {
		return nil
	}
	after, err := read(change.after)
	if err != nil {
		return fmt.Errorf("this Ansible rejects the edit: %w", err)
	}
	return a.verify(before, after, needed)
}

// defaultPath turns Ansible's default, as in "['/home/me/.ansible/collections',
// '/usr/share/ansible/collections']", into a setting that serves every user of the file.
func defaultPath(printed string) string {
	paths := strings.Split(strings.Trim(printed, "[]"), ", ")
	for i, path := range paths {
		paths[i] = strings.Trim(path, `'"`)
		if rest, inHome := strings.CutPrefix(paths[i], filepath.Clean(expand("~"))+"/"); inHome {
			paths[i] = "~/" + rest
		}
	}
	return strings.Join(paths, ":")
}

// verify holds the edit to Ansible's own reading: the callback is on, and nothing else moved.
func (a *Ansible) verify(before, after map[string]string, needed addition) error {
	if !strings.Contains(after[a.callbacksSetting()], "'"+Callback+"'") {
		return fmt.Errorf("this Ansible would not see the edit; add %s to %s yourself", Callback, needed.callbackKeys[0])
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		expected := name == a.callbacksSetting() || (name == collectionsSetting && needed.collections != "") ||
			name == "DEFAULT_LOCAL_TMP" // a new directory each time
		if !expected && before[name] != after[name] && before[name] != strings.Replace(after[name], ", '"+earlyPlugin+"'", "", 1) {
			return fmt.Errorf("the edit would also change Ansible's %s; add %s to %s yourself",
				name, Callback, needed.callbackKeys[0])
		}
	}
	return nil
}

// overrides warns of environment variables that undo what the file says.
func (a *Ansible) overrides(text, sitePackages string) (warnings []string) {
	const advice = "%s is set and overrides the file. Unset it, or add %s to it."
	if name := override(a.callbackKeys(), Callback); name != "" {
		warnings = append(warnings, fmt.Sprintf(advice, name, Callback))
	}
	if name := override(a.collectionKeys(), sitePackages); name != "" && strings.Contains(text, sitePackages) {
		warnings = append(warnings, fmt.Sprintf(advice, name, sitePackages))
	}
	if strings.Contains(text, earlyPlugin) && inventoryOverridden() {
		warnings = append(warnings, fmt.Sprintf(advice, inventoryVariable, earlyPlugin))
	}
	return warnings
}

func inventoryOverridden() bool {
	value, set := os.LookupEnv(inventoryVariable)
	return set && !strings.Contains(value, earlyPlugin)
}

// Disable plans the edit that undoes Enable. It does not run Ansible, which may be broken or gone.
func Disable(config string) (*Change, error) {
	where := ansibleSearch()
	change, err := openChange(where.target(config))
	if err != nil {
		return nil, err
	}
	if change.Creates && config != "" {
		return nil, fmt.Errorf("%s does not exist", change.Path)
	}
	if change.after, err = remove(change.before); err != nil {
		return nil, fmt.Errorf("%s is untouched: %w", change.Path, err)
	}
	_, notLink := os.Readlink(change.Path)
	change.Deletes = change.after == "" && strings.HasPrefix(change.before, fileMark) && notLink != nil
	change.Warnings = append(where.warnings(change.Path), stillGuarded(change.after)...)
	return change, nil
}

// stillGuarded warns of the ways to turn forkguard on that enable does not use.
func stillGuarded(text string) (warnings []string) {
	if doc, err := parse(text); err == nil {
		if s := doc.find("strategy"); s != nil && strings.Contains(doc.value(s), collection) {
			warnings = append(warnings, fmt.Sprintf("The file's `strategy = %s` still guards every play.", doc.value(s)))
		}
	}
	for _, key := range append([]string{"strategy"}, callbackKeys...) {
		if strings.Contains(os.Getenv(variable(key)), collection) {
			warnings = append(warnings, variable(key)+" still turns forkguard on.")
		}
	}
	return warnings
}
