// Package ansiblecfg adds forkguard to an ansible.cfg, takes it out again, and checks the result.
package ansiblecfg

import (
	"fmt"
	"strings"
	"unicode"
)

const (
	defaultsSection  = "defaults"
	inheritedSection = "DEFAULT" // configparser lends its settings to every other section
)

// span is a range of a file's bytes. Edits are made on spans, so all else stays as it was.
type span struct{ start, end int }

// document is an INI file as Python's configparser reads it with Ansible's options.
// Go's INI libraries have other dialects and rewrite what they read.
type document struct {
	text     string
	sections map[string]*section
	comments []span // whole lines
}

type section struct {
	header   span
	indent   string // of the next line that counts; a new setting must not swallow it as a continuation
	settings map[string]*setting
}

type setting struct {
	lines      []span // the first, then continuations
	afterEqual int
	values     []span // each line's part of the value, without space or comment
}

// isSpace is Python's str.isspace.
func isSpace(r rune) bool { return unicode.IsSpace(r) || (r >= 0x1c && r <= 0x1f) }

func (d *document) at(s span) string { return d.text[s.start:s.end] }

func (d *document) trim(s span) span {
	s.end = s.start + len(strings.TrimRightFunc(d.at(s), isSpace))
	s.start = s.end - len(strings.TrimLeftFunc(d.at(s), isSpace))
	return s
}

// content is a line without its comment and surrounding space.
func (d *document) content(line span) span {
	s := d.trim(line)
	afterSpace := true
	for i, r := range d.at(s) {
		if (r == ';' && afterSpace) || (r == '#' && i == 0) {
			return d.trim(span{s.start, s.start + i})
		}
		afterSpace = isSpace(r)
	}
	return s
}

type parser struct {
	*document
	section *section
	setting *setting
	indent  int // of the line that began the current section or setting
}

func parse(text string) (*document, error) {
	if strings.HasPrefix(text, "\ufeff") {
		return nil, fmt.Errorf("it starts with a byte-order mark, which Ansible rejects; save it as UTF-8 without one")
	}
	p := parser{document: &document{text: text, sections: map[string]*section{}}}
	var line span
	number := 0
	for raw := range strings.Lines(text) {
		line = span{line.end, line.end + len(raw)}
		number++
		if problem := p.read(line); problem != "" {
			return nil, fmt.Errorf("line %d %s, which Ansible rejects", number, problem)
		}
	}
	return p.document, nil
}

// read takes in one line, or says what is wrong with it.
func (p *parser) read(line span) (problem string) {
	content := p.content(line)
	if content.start == content.end {
		if blank := p.trim(line); blank.start != blank.end {
			p.comments = append(p.comments, line)
		}
		return ""
	}
	indent := p.text[line.start:content.start]
	width := len([]rune(indent))
	if p.setting != nil && width > p.indent {
		p.setting.lines = append(p.setting.lines, line)
		p.setting.values = append(p.setting.values, content)
		return ""
	}
	if p.section != nil && p.setting == nil {
		p.section.indent = indent
	}
	p.indent = width
	text := p.at(content)
	if closing := strings.LastIndexByte(text, ']'); text[0] == '[' && closing > 1 {
		return p.readHeader(line, text[1:closing])
	}
	return p.readSetting(line, content)
}

func (p *parser) readHeader(line span, name string) (problem string) {
	if p.sections[name] == nil {
		p.sections[name] = &section{header: line, settings: map[string]*setting{}}
	} else if name != inheritedSection {
		return fmt.Sprintf("repeats the section %q", name)
	}
	p.section, p.setting = p.sections[name], nil
	return ""
}

func (p *parser) readSetting(line, content span) (problem string) {
	if p.section == nil {
		return "comes before any [section]"
	}
	equal := strings.IndexAny(p.at(content), "=:")
	if equal < 1 {
		return "is neither a [section] nor `key = value`"
	}
	key := strings.ToLower(p.at(p.trim(span{content.start, content.start + equal})))
	if p.section.settings[key] != nil {
		return fmt.Sprintf("repeats the key %q", key)
	}
	after := content.start + equal + 1
	p.setting = &setting{lines: []span{line}, afterEqual: after, values: []span{p.trim(span{after, content.end})}}
	p.section.settings[key] = p.setting
	return ""
}

// find returns the first of these keys that Ansible would see in their section, or nil.
func (d *document) find(keys ...string) *setting {
	home := sectionOf(keys[0])
	if d.sections[home] == nil {
		return nil
	}
	for _, key := range keys {
		for _, name := range []string{home, inheritedSection} {
			if s := d.sections[name]; s != nil && s.settings[key] != nil {
				return s.settings[key]
			}
		}
	}
	return nil
}

func (d *document) value(s *setting) string {
	parts := make([]string, len(s.values))
	for i, part := range s.values {
		parts[i] = d.at(part)
	}
	return strings.TrimFunc(strings.Join(parts, "\n"), isSpace)
}
