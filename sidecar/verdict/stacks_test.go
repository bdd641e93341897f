package verdict

import (
	"strings"
	"testing"

	"forkguard/sidecar/pystack"
)

// thread takes "file function" for each frame, innermost first.
func thread(frames ...string) pystack.Stack {
	var stack pystack.Stack
	for _, frame := range frames {
		file, function, _ := strings.Cut(frame, " ")
		stack.Frames = append(stack.Frames, pystack.Frame{File: file, Line: 1, Function: function})
	}
	return stack
}

func TestStacksNameWhatIsAtFault(t *testing.T) {
	const sending = "/s/ansible/executor/task_queue_manager.py send_callback"
	exiting := thread("/lib/threading.py _shutdown", "/s/forkguard/controller/exiting.py _shutdown")
	for name, test := range map[string]struct {
		from, to     Kind
		ofController bool
		stacks       pystack.Stacks
		plugin, says string
	}{
		"a callback behind the base class": {Waiting, CallbackBlocked, true, pystack.Stacks{
			thread("/lib/socket.py recv", "/p/hook.py runner_on_ok", "/s/ansible/plugins/callback/__init__.py v2_runner_on_ok", sending),
			thread("/s/ansible/plugins/strategy/linear.py run"),
		}, "/p/hook.py", "the callback hook"},
		"no callback yet":                     {Waiting, Waiting, true, pystack.Stacks{thread(sending)}, "", ""},
		"not the callback that merely writes": {OutputBlocked, OutputBlocked, true, pystack.Stacks{thread("/s/ansible/plugins/callback/default.py ok", sending)}, "", ""},
		"the plugin's thread at exit": {Waiting, ExitBlocked, true, pystack.Stacks{
			thread("/lib/socket.py accept", "/lib/multiprocessing/managers.py accepter"),
			thread("/lib/queue.py get", "/p/callback_plugins/up.py upload"), exiting,
		}, "/p/callback_plugins/up.py", "up.py:1 in upload"},
		"the lookup and not its library": {Deadlock, Deadlock, false, pystack.Stacks{
			thread("/p/callback_plugins/../sdk/__init__.py read", "/c/ansible_collections/a/b/plugins/lookup/x.py run", "/s/ansible/plugins/action/debug.py run"),
		}, "/c/ansible_collections/a/b/plugins/lookup/x.py", "(at sdk/__init__.py:1 in read, from x.py:1 in run)"},
		"nobody, for a slow command": {Waiting, Waiting, false, pystack.Stacks{thread("/s/ansible/plugins/connection/ssh.py _bare_run")}, "", ""},
	} {
		got := Finding{Kind: test.from, ofController: test.ofController, guarded: true, elsewhere: test.from == Waiting}.WithStacks(test.stacks)
		if got.Kind != test.to || got.Plugin != test.plugin || !strings.Contains(got.Cause, test.says) {
			t.Errorf("%s: got %s, %q, %q", name, got.Kind, got.Plugin, got.Cause)
		}
	}
}

func TestAPlaceIsNamed(t *testing.T) {
	const (
		ssh     = "/s/ansible/plugins/connection/ssh.py _bare_run"
		execute = "/s/ansible/plugins/action/__init__.py _execute_module"
		copying = "/s/ansible/plugins/action/copy.py run"
	)
	for want, test := range map[string]struct {
		elsewhere bool
		stack     pystack.Stack
	}{
		"it waits":                      {true, thread(ssh, copying)},
		"for the module stat, it waits": {true, thread(ssh, execute, copying)},
		"in the connection plugin winrm (winrm.py:1 in send), for the module stat, it waits": {false, thread(
			"/lib/ssl.py read", "/s/ansible/plugins/connection/winrm.py send", execute, copying)},
		"in the filter password_hash (core.py:1 in get_encrypted_password), it waits": {false, thread(
			"/s/ansible/utils/encrypt.py hash", "/s/ansible/plugins/filter/core.py get_encrypted_password", "/s/jinja2/filters.py do_map", copying)},
		"in the lookup kv (kv.py:1 in get), it waits": {false, thread(
			"/c/ansible_collections/a/b/plugins/module_utils/api.py call", "/opt/kv.py get", "/opt/kv.py run", "/s/ansible/template/__init__.py _lookup")},
	} {
		finding := Finding{Kind: Waiting, Cause: "it waits", elsewhere: test.elsewhere, lastModule: "stat"}
		if got := finding.WithStacks(pystack.Stacks{test.stack}).Cause; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
