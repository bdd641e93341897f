package remote

import (
	"path/filepath"
	"slices"
	"strings"

	"forkguard/sidecar/procs"
	"forkguard/sidecar/waitgraph"
)

// valued are the options of ssh(1) that take a value.
const valued = "BbcDEeFIiJLlmOoPpQRSWw"

// Client is the process by which a task runs its command: Ansible's ssh, or the first of a local command.
type Client struct {
	procs.ID
	Host     string // as ssh was told it; empty for a local command
	Socket   string // of its ControlMaster; empty if its arguments do not tell
	transfer bool   // it is sftp's or scp's
	job      string // if set, it stands for this async job on that connection, and ID is the worker's
	command
}

// FindClient returns Ansible's ssh below a worker.
func FindClient(graph *waitgraph.Graph, worker int) (Client, bool) {
	client, found := findClient(worker, func(pid int) (children []procs.Entry) {
		for _, child := range graph.Snapshot.Processes[pid].Children {
			if v := graph.Vertices[child]; v != nil {
				children = append(children, procs.Entry{ID: v.ID, Name: v.Name})
			}
		}
		return children
	})
	return client, found && !client.local()
}

func (c Client) local() bool { return c.Host == "" }

// findClient takes the worker's newest live child. An ssh that a local command runs is not the task's connection.
func findClient(worker int, childrenOf func(int) []procs.Entry) (Client, bool) {
	newestChild := func(pid int) (newest procs.Entry) {
		for _, child := range childrenOf(pid) {
			// A table may have been read between the child's fork and its exec.
			if status, err := child.Status(); err == nil && status.State != procs.Zombie && child.Start >= newest.Start {
				newest = procs.Entry{ID: child.ID, Name: status.Name}
			}
		}
		return newest
	}
	first := newestChild(worker)
	if first.PID == 0 {
		return Client{}, false
	}
	process, transfer := first, false
	for slices.Contains([]string{"sshpass", "sftp", "scp"}, process.Name) {
		process, transfer = newestChild(process.PID), transfer || process.Name != "sshpass"
	}
	if process.PID != 0 {
		// Ansible's ssh plugin always sets this option, whatever ssh_executable is called.
		arguments := procs.Arguments(process.PID)
		host, socket, line := parseArguments(arguments)
		if host != "" && strings.Contains(process.Name, "ssh") && slices.ContainsFunc(arguments, func(word string) bool { return strings.HasPrefix(word, "ConnectTimeout=") }) {
			return Client{ID: process.ID, Host: host, Socket: literalPath(process.PID, socket), transfer: transfer, command: parseCommand(line)}, true
		}
	}
	return Client{ID: first.ID, command: parseCommand(strings.Join(procs.Arguments(first.PID), " "))}, true
}

// literalPath gives "" for a ControlPath that ssh has yet to fill in.
func literalPath(pid int, socket string) string {
	if socket == "" || socket == "none" || strings.ContainsAny(socket, "%~$") {
		return ""
	}
	return absolute(pid, socket)
}

func absolute(pid int, socket string) string {
	if filepath.IsAbs(socket) {
		return socket
	}
	return filepath.Join(procs.WorkingDirectory(pid), socket)
}

// parseArguments returns ssh's destination, ControlPath and command. As in ssh, -S and then the first -o win.
func parseArguments(arguments []string) (host, socket, line string) {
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
		return word[strings.LastIndex(word, "@")+1:], socket, strings.Join(arguments[i+1:], " ")
	}
	return "", "", ""
}

func controlPath(option string) (string, bool) {
	end := strings.IndexAny(option, "= ")
	if end < 0 || !strings.EqualFold(option[:end], "ControlPath") {
		return "", false
	}
	return strings.Trim(strings.TrimLeft(option[end:], "= "), `"`), true
}
