package diagnose

import (
	"strings"
	"testing"

	"forkguard/sidecar/waitgraph"
)

func TestIsAnsible(t *testing.T) {
	for line, want := range map[string]bool{
		"/usr/bin/python2.7 /usr/bin/ansible-playbook site.yml":              true,
		"/usr/bin/python2 /usr/bin/ansible-playbook-2.7 site.yml":            true,
		"/usr/libexec/platform-python -s /usr/bin/ansible all":               true,
		"/Frameworks/Python -X dev -m ansible playbook":                      true,
		"python3 -m ansible.cli.playbook site.yml":                           true,
		"python3 /nix/store/x/bin/.ansible-playbook-wrapped site.yml":        true,
		"python3 /usr/bin/ansible-connection 1 2":                            false,
		"python3 /usr/bin/ansible-runner run":                                false,
		"python3 -E -c code /s/hook/sitecustomize.py /pipx/ansible-playbook": true,
		"python3 -c code x ansible-playbook":                                 false,
		"python3 -c ansible":                                                 false,
		"python3 tool.py ansible-playbook":                                   false,
		"vim ansible":                                                        false,
		"":                                                                   false,
	} {
		if got := isAnsible(strings.Fields(line)); got != want {
			t.Errorf("%q: got %v", line, got)
		}
	}
}

var cycle = waitgraph.Diagram{
	Nodes: []waitgraph.Node{{PID: 1, Name: "worker"}, {PID: 2, Name: `c"a&t\`, Stuck: true}, {PID: 3, Name: "sleep", State: "sleeps"}},
	Edges: []waitgraph.Edge{{From: 1, To: 2, Label: "awaits"}, {From: 1, To: 3, Label: "awaits"}, {From: 2, To: 1, Label: "reads"}},
}

func TestATreeDrawsACycleOnce(t *testing.T) {
	want := `worker (pid 1)
├─ awaits c"a&t\ (pid 2)
│  └─ reads worker (pid 1), above
└─ awaits sleep (pid 3), which sleeps`
	if got := tree(cycle); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestNamesStayTextInDOT(t *testing.T) {
	dot := toDOT(cycle, cycle)
	if strings.Count(dot, `p2 [label="c\"a&amp;t\\ (pid 2)", color=red];`) != 1 || strings.Count(dot, "->") != 3 {
		t.Errorf("got\n%s", dot)
	}
}

const spied = `[{"thread_name": "MainThread", "frames": [
	{"name": "Lookup.run", "filename": "/x.py", "line": 3, "locals": [{"name": "host_name", "repr": "\"decoy\""}]},
	{"name": "run", "filename": "/ansible/plugins/strategy/free.py", "line": 9, "locals": [
		{"name": "task_vars", "repr": "{\"password\": \"hunter2\", \"inventory_hostname\": \"db2\", ...}"}]}]}]`

func TestOnlyTheHostIsKeptOfAWorkersVariables(t *testing.T) {
	stacks, host, err := parseSpy([]byte(spied))
	if err != nil || host != "db2" || stacks[0].Frames[0].Function != "run" || strings.Contains(stacks.String(), "hunter2") {
		t.Errorf("got %v, %q, %v", stacks, host, err)
	}
}
