package verdict

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"forkguard/sidecar/notes"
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
	frame      notes.Frame // the innermost of the plugin's
}

// placeOf takes the innermost plugin: a lookup says more than the action that evaluates it.
func placeOf(frames []notes.Frame) (place, bool) {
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
func (r Ruling) WithSight(sight pystack.Sight) Ruling {
	if len(sight.Stacks) == 0 {
		return r
	}
	r = r.WithStacks(sight.Stacks)
	if at, found := placeOf(sight.Stacks[len(sight.Stacks)-1].Frames); found && at.kind == "action" && at.name == "pause" && at.carries() {
		r = r.pause(sight.Timed)
	}
	if sight.Script != "" && r.ofController {
		r.WaitsOn = "the inventory script " + procs.Printable(sight.Script)
		r.Cause = "while it runs " + r.WaitsOn + ", " + r.Cause
	}
	var steps []string
	if sight.Item > 0 {
		steps = append(steps, position("item", sight.Item, sight.Items))
	}
	if sight.Attempt > 0 {
		steps = append(steps, position("attempt", sight.Attempt, sight.Attempts))
	}
	if r.Progress = strings.Join(steps, ", "); r.Progress != "" {
		r.Cause = "at " + r.Progress + ", " + r.Cause
	}
	return r
}

func position(unit string, at, of int) string {
	if of < at {
		return fmt.Sprintf("%s %d", unit, at)
	}
	return fmt.Sprintf("%s %d of %d", unit, at, of)
}

func (r Ruling) pause(timed bool) Ruling {
	if r.Kind != Waiting && r.Kind != Prompt {
		return r
	}
	r.Plugin, r.Peer, r.Culprits = "", "", nil
	if timed {
		r.Kind, r.Cause, r.WaitsOn, r.Remedy = Waiting, "the task is a timed pause, which ends by itself", "a timed pause", ""
		return r
	}
	r.Kind, r.Cause, r.WaitsOn = Prompt, "the pause task is waiting for an answer on the run's terminal", "an answer to pause"
	r.Remedy = "Answer it there. In an unattended run, give pause a time or skip it."
	return r
}

// questions are Ansible's own, by the function that asks.
var questions = map[string]struct{ subject, remedy string }{
	"ask_vault_passwords": {"the vault password", "--vault-password-file"},
	"ask_passwords":       {"the connection or become password", "ansible_password or ansible_become_password"},
	"do_var_prompt":       {"an answer to vars_prompt", "--extra-vars"},
}

// ownQuestion holds wherever the answer is read from: with no terminal, that is standard input.
func (r Ruling) ownQuestion(frames []notes.Frame) (Ruling, bool) {
	for _, frame := range frames {
		if question, asks := questions[frame.Function]; asks && strings.Contains(frame.File, "/ansible/") {
			r.Kind, r.WaitsOn, r.Culprits, r.Question = Prompt, question.subject, nil, true
			r.Cause = fmt.Sprintf("the controller (pid %d) has asked for %s, and waits for it to be typed", r.PID, question.subject)
			r.Remedy = fmt.Sprintf("Answer it. In an unattended run, use %s.", question.remedy)
			return r, true
		}
		if frame.Function == "load" && strings.HasSuffix(frame.File, "/ansible/parsing/vault/__init__.py") && r.elsewhere {
			r.Cause, r.WaitsOn = "while it runs the vault password script, "+r.Cause, "the vault password script"
			return r, true
		}
	}
	return r, false
}
