package ansiblecfg

import (
	"slices"
	"strings"
)

// The edits below return the new text. Each insertion has a removal that is its exact inverse.

// insertLines puts whole lines at a line's start or the file's end. A file
// that lacks a final newline still lacks one afterwards.
func (d *document) insertLines(at int, lines ...string) string {
	newline := "\n"
	if strings.Contains(d.text, "\r\n") || strings.HasSuffix(d.text, "\r") {
		newline = "\r\n"
	}
	block := strings.Join(lines, newline)
	if at > 0 && d.text[at-1] != '\n' {
		return d.text + newline + block
	}
	return d.text[:at] + block + newline + d.text[at:]
}

// removeLines takes out whole lines, given in the file's order.
func (d *document) removeLines(lines ...span) string {
	var kept strings.Builder
	from := 0
	for _, line := range lines {
		kept.WriteString(d.text[from:line.start])
		from = line.end
	}
	kept.WriteString(d.text[from:])
	if from == len(d.text) && !strings.HasSuffix(d.text, "\n") {
		return strings.TrimSuffix(strings.TrimSuffix(kept.String(), "\n"), "\r")
	}
	return kept.String()
}

func (d *document) replace(s span, with string) string {
	return d.text[:s.start] + with + d.text[s.end:]
}

// list says how a setting's items are set apart.
type list struct {
	separator string
	joiner    string // what an added item follows
}

var (
	nameList = list{",", ", "}
	pathList = list{":", ":"}
)

// findItem locates an item in a value. On a continuation line it counts only
// if a separator, and not the line break alone, sets it apart.
func (d *document) findItem(s *setting, l list, item string) (span, bool) {
	spellings := []string{item, `"` + item + `"`, `'` + item + `'`}
	var pieces []span // of the item being read
	matches := func() bool { return len(pieces) == 1 && slices.Contains(spellings, d.at(pieces[0])) }
	for _, part := range s.values {
		at := part.start
		for i, text := range strings.Split(d.at(part), l.separator) {
			if i > 0 {
				if matches() {
					return pieces[0], true
				}
				pieces = pieces[:0]
			}
			if piece := d.trim(span{at, at + len(text)}); piece.start < piece.end {
				pieces = append(pieces, piece)
			}
			at += len(text) + len(l.separator)
		}
	}
	if matches() {
		return pieces[0], true
	}
	return span{}, false
}

func (d *document) appendItem(s *setting, l list, item string) string {
	// An empty path means the file's own directory, so only an empty list of names has no item.
	if l == nameList && d.value(s) == "" {
		return d.replace(span{s.afterEqual, s.afterEqual}, " "+item)
	}
	end := s.values[len(s.values)-1].end
	if l == nameList && strings.HasSuffix(d.text[:end], l.separator) {
		end -= len(l.separator)
	}
	return d.replace(span{end, end}, l.joiner+item)
}

// removeItem takes out an item with one separator, wherever the user has since moved it.
func (d *document) removeItem(s *setting, l list, item span) string {
	n := slices.IndexFunc(s.values, func(part span) bool { return part.start <= item.start && item.end <= part.end })
	before, after := d.trim(span{s.values[n].start, item.start}), d.trim(span{item.end, s.values[n].end})
	switch {
	case before.start < before.end:
		return d.replace(span{before.end - len(l.separator), item.end}, "")
	case after.start < after.end && d.at(after) != l.separator:
		return d.replace(span{item.start, d.trim(span{after.start + len(l.separator), after.end}).start}, "")
	}
	// It has its line to itself. A separator goes with it: its own, or else a neighbouring line's.
	cut := []span{{item.start, s.values[n].end}}
	if n > 0 {
		cut[0] = s.lines[n]
	} else if d.text[item.start-1] == ' ' {
		cut[0].start--
	}
	if after.start == after.end {
		if n > 0 && strings.HasSuffix(d.at(s.values[n-1]), l.separator) {
			cut = slices.Insert(cut, 0, span{s.values[n-1].end - len(l.separator), s.values[n-1].end})
		} else if n+1 < len(s.values) {
			cut = append(cut, span{s.values[n+1].start, s.values[n+1].start + len(l.separator)})
		}
	}
	text := d.text
	for _, piece := range slices.Backward(cut) {
		text = text[:piece.start] + text[piece.end:]
	}
	return text
}
