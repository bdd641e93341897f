package launch

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
)

// hookThenScript does by hand what PYTHONPATH would have done. Its arguments are
// the hook, the script and the script's arguments.
const hookThenScript = `import os, sys
hook, sys.argv = sys.argv[1], sys.argv[2:]
if sys.path[0] == "":
    sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
import runpy
runpy.run_path(hook)
runpy.run_path(sys.argv[0], run_name="__main__")`

// pythonOf returns the words of a script's #! line, if that names a Python.
func pythonOf(script string) []string {
	file, err := os.Open(script)
	if err != nil {
		return nil
	}
	defer file.Close()
	first, _ := bufio.NewReader(file).ReadSlice('\n')
	line, isScript := strings.CutPrefix(string(first), "#!")
	if words := strings.Fields(line); isScript && len(words) > 0 && strings.HasPrefix(filepath.Base(words[0]), "python") {
		return words
	}
	return nil
}

// ignoresEnvironment reports whether a Python gets -E or -I, as pipx gives to every command.
func ignoresEnvironment(python []string) bool {
	return len(python) == 2 && strings.Trim(python[1], "-BbEIOPsu") == "" && strings.ContainsAny(python[1], "EI")
}
