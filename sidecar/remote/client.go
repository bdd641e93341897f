package remote

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// valued are the options of ssh(1) that take a value.
const valued = "BbcDEeFIiJLlmOoPpQRSWw"

// Client is the ssh process of a task.
type Client struct {
	procs.ID
	Host   string // as ssh was told it
	Socket string // of its ControlMaster; empty if it has none
}

// FindClient returns the ssh below a worker. Under scp and sftp there is one too.
func FindClient(graph *waitgraph.Graph, worker int) (Client, bool) {
	for _, process := range graph.Snapshot.Tree(worker) {
		if process.Name != "ssh" || process.State == procs.Zombie {
			continue
		}
		host, socket := parseArguments(procs.Arguments(process.PID))
		if host == "" {
			continue
		}
		if strings.ContainsAny(socket, "%~$") || socket == "none" {
			socket = ""
		}
		// A master holds its client's output, and its title has the path with every token filled in.
		for _, holder := range graph.Vertices[worker].Awaited() {
			if path, found := masterSocket(holder); found && socket == "" {
				socket = path
			}
		}
		if socket != "" && !filepath.IsAbs(socket) {
			directory, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", process.PID))
			socket = filepath.Join(directory, socket)
		}
		return Client{process.ID, host, socket}, true
	}
	return Client{}, false
}

func masterSocket(v *waitgraph.Vertex) (string, bool) {
	if v.Name != "ssh" {
		return "", false
	}
	title, titled := strings.CutPrefix(strings.TrimSpace(strings.Join(procs.Arguments(v.PID), " ")), "ssh: ")
	path, master := strings.CutSuffix(title, " [mux]")
	return path, titled && master
}

// parseArguments returns ssh's destination and ControlPath. As in ssh, -S and then the first -o win.
func parseArguments(arguments []string) (host, socket string) {
	for i := 1; i < len(arguments); i++ {
		word := arguments[i]
		if word == "--" && i+1 < len(arguments) {
			i++
			word = arguments[i]
		} else if strings.HasPrefix(word, "-") {
			at := strings.IndexAny(word, valued)
			if at < 0 {
				continue
			}
			value := word[at+1:]
			if value == "" && i+1 < len(arguments) {
				i++
				value = arguments[i]
			}
			if path, found := controlPath(value); word[at] == 'o' && found && socket == "" {
				socket = path
			} else if word[at] == 'S' {
				socket = value
			}
			continue
		}
		return word[strings.LastIndex(word, "@")+1:], socket
	}
	return "", ""
}

func controlPath(option string) (string, bool) {
	end := strings.IndexAny(option, "= ")
	if end < 0 || !strings.EqualFold(option[:end], "ControlPath") {
		return "", false
	}
	return strings.Trim(strings.TrimLeft(option[end:], "= "), `"`), true
}
