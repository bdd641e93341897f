package verdict

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/pystack"
)

const pluginKinds = `action|become|cache|callback|connection|filter|inventory|lookup|test|vars`

var pluginFolder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`/(` + pluginKinds + `)_plugins/(?:[^/]+/)?[^/]+$|/plugins/(` + pluginKinds + `)/(?:[^/]+/)?[^_/][^/]*$`)
})

// ansibleCore tells Ansible's package from a project's folder that is also called ansible.
var ansibleCore = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`/ansible/(_internal|cli|executor|module_utils|parsing|playbook|plugins|template|utils|vars)/`)
})

// callers tell a plugin in a folder of any name by the function of Ansible's that calls it.
var callers = map[[2]string]string{
	{"parse_source", "parse"}: "inventory", {"_lookup", "run"}: "lookup", {"_invoke_lookup", "run"}: "lookup",
}

// filterNames are for the built-in filters that can be slow, and whose function has another name.
var filterNames = map[string]string{"get_encrypted_password": "password_hash", "get_hash": "hash"}

// place is the plugin that a thread is in.
type place struct {
	kind, name string
	frame      pystack.Frame // the innermost of the plugin's
}

// placeOf takes the innermost plugin: a lookup says more than the action that evaluates it.
func placeOf(frames []pystack.Frame) (place, bool) {
	for i, frame := range frames {
		frame.File = path.Clean(frame.File)
		entry := i // the frame by which this file was entered
		for entry+1 < len(frames) && frames[entry+1].File == frames[i].File {
			entry++
		}
		found := place{kind: kindOf(frame.File), name: strings.TrimSuffix(path.Base(frame.File), ".py"), frame: frame}
		if found.kind == "" && entry+1 < len(frames) && strings.Contains(frames[entry+1].File, "/ansible/") {
			found.kind = callers[[2]string{frames[entry+1].Function, frames[entry].Function}]
		}
		if found.kind == "" || plumbing(frame) {
			continue
		}
		if function := frames[entry].Function; found.kind == "filter" || found.kind == "test" { // a file has many
			found.name = cmp.Or(filterNames[function], strings.TrimPrefix(strings.TrimPrefix(function, "sync_"), "do_"))
		}
		return found, true
	}
	return place{}, false
}

func kindOf(file string) string {
	if strings.HasSuffix(file, "/jinja2/filters.py") {
		return "filter"
	}
	if match := pluginFolder().FindStringSubmatch(file); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// carries reports whether it is one of Ansible's own plugins that only take a command to where it runs.
func (p place) carries() bool {
	return strings.Contains(p.frame.File, "/ansible/plugins/") && (p.kind == "connection" || p.kind == "action" || p.kind == "become")
}

func (p place) title() string {
	if slices.Contains([]string{"filter", "lookup", "test", "callback"}, p.kind) {
		return fmt.Sprintf("the %s %s", p.kind, procs.Printable(p.name))
	}
	return fmt.Sprintf("the %s plugin %s", p.kind, procs.Printable(p.name))
}

// WithSight adds all that a look at the process's Python tells.
func (f Finding) WithSight(sight pystack.Sight) Finding {
	if len(sight.Stacks) == 0 {
		return f
	}
	f = f.WithStacks(sight.Stacks)
	if at, found := placeOf(sight.Stacks[len(sight.Stacks)-1].Frames); found && at.kind == "action" && at.name == "pause" && at.carries() {
		f = f.pause(sight.Timed)
	}
	if sight.Script != "" && f.ofController {
		f.WaitsOn = "the inventory script " + procs.Printable(sight.Script)
		f.Cause = "while it runs " + f.WaitsOn + ", " + f.Cause
	}
	var steps []string
	if sight.Item > 0 {
		steps = append(steps, position("item", sight.Item, sight.Items))
	}
	if sight.Attempt > 0 {
		steps = append(steps, position("attempt", sight.Attempt, sight.Attempts))
	}
	if f.Progress = strings.Join(steps, ", "); f.Progress != "" {
		f.Cause = "at " + f.Progress + ", " + f.Cause
	}
	return f
}

func position(unit string, at, of int) string {
	if of < at {
		return fmt.Sprintf("%s %d", unit, at)
	}
	return fmt.Sprintf("%s %d of %d", unit, at, of)
}

func (f Finding) pause(timed bool) Finding {
	if f.Kind != Waiting && f.Kind != Prompt {
		return f
	}
	f.Plugin, f.Peer, f.Culprits = "", "", nil
	if timed {
		f.Kind, f.Cause, f.WaitsOn, f.Remedy = Waiting, "the task is a timed pause, which ends by itself", "a timed pause", ""
		return f
	}
	f.Kind, f.Cause, f.WaitsOn = Prompt, "the pause task is waiting for an answer on the run's terminal", "an answer to pause"
	f.Remedy = "Answer it there. In an unattended run, give pause a time or skip it."
	return f
}

// questions are Ansible's own, by the function that asks.
var questions = map[string]struct{ subject, remedy string }{
	"ask_vault_passwords": {"the vault password", "--vault-password-file"},
	"ask_passwords":       {"the connection or become password", "ansible_password or ansible_become_password"},
	"do_var_prompt":       {"an answer to vars_prompt", "--extra-vars"},
}

// ownQuestion holds wherever the answer is read from: with no terminal, that is standard input.
func (f Finding) ownQuestion(frames []pystack.Frame) (Finding, bool) {
	for _, frame := range frames {
		if question, asks := questions[frame.Function]; asks && strings.Contains(frame.File, "/ansible/") {
			f.Kind, f.WaitsOn, f.Culprits, f.Question = Prompt, question.subject, nil, true
			f.Cause = fmt.Sprintf("the controller (pid %d) has asked for %s, and waits for it to be typed", f.PID, question.subject)
			f.Remedy = fmt.Sprintf("Answer it. In an unattended run, use %s.", question.remedy)
			return f, true
		}
		if frame.Function == "load" && strings.HasSuffix(frame.File, "/ansible/parsing/vault/__init__.py") && f.elsewhere {
			f.Cause, f.WaitsOn = "while it runs the vault password script, "+f.Cause, "the vault password script"
			return f, true
		}
	}
	return f, false
}
