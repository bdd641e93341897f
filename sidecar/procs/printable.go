package procs

import (
	"strconv"
	"strings"
)

var keepQuotes = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// Printable escapes whatever a terminal would not show as text, such as control
// characters. Escaping twice changes nothing.
func Printable(text string) string {
	quoted := strconv.Quote(text)
	return keepQuotes.Replace(quoted[1 : len(quoted)-1])
}
