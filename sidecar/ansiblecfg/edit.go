package ansiblecfg

import (
	"cmp"
	"slices"
	"strings"
)

const collection = "forkguard.core."

// Callback is the plugin that guards every play.
const Callback = collection + "guard"

// Comments in the file say what enable added. They travel with it, so disable
// works in any checkout, and after other edits, with no state of its own.
const (
	fileMark    = "# forkguard enable created this file"
	sectionMark = "# forkguard enable added this section"
	settingMark = "# forkguard enable added this setting"
	defaultMark = ", from Ansible's default: " // continues a settingMark
	pathMark    = "# forkguard enable added this path: "
)

// Every spelling that some Ansible reads; where both count, the first wins.
var (
	callbackKeys   = []string{"callbacks_enabled", "callback_whitelist"}
	collectionKeys = []string{"collections_path", "collections_paths"}
)

// addition is what one Ansible needs in its file.
type addition struct {
	callbackKeys   []string
	collectionKeys []string
	collections    string // the directory to add to the collections path, if any
	defaultPath    string // the collections path when the file sets none
}

// step is one small edit. The file is parsed again after each, so that no position goes stale.
type step func(*document) string

func apply(text string, steps ...step) (string, error) {
	for _, edit := range steps {
		doc, err := parse(text)
		if err != nil {
			return "", err
		}
		text = edit(doc)
	}
	return text, nil
}

func add(text string, a addition) (string, error) {
	steps := []step{addSection}
	if a.collections != "" {
		steps = append(steps, addSetting(a.collectionKeys, a.defaultPath), addPath(a.collectionKeys, a.collections))
	}
	return apply(text, append(steps, addSetting(a.callbackKeys, ""), addCallback(a.callbackKeys))...)
}

func addSection(d *document) string {
	if d.sections[defaultsSection] != nil {
		return d.text
	}
	return d.insertLines(len(d.text), sectionMark, "["+defaultsSection+"]")
}

func addSetting(keys []string, initial string) step {
	return func(d *document) string {
		if d.find(keys...) != nil {
			return d.text
		}
		mark, line := settingMark, keys[0]+" ="
		if initial != "" {
			mark, line = mark+defaultMark+initial, line+" "+initial
		}
		defaults := d.sections[defaultsSection]
		return d.insertLines(defaults.header.end, defaults.indent+mark, defaults.indent+line)
	}
}

func addCallback(keys []string) step {
	return func(d *document) string {
		s := d.find(keys...)
		if _, has := d.findItem(s, nameList, Callback); has {
			return d.text
		}
		return d.appendItem(s, nameList, Callback)
	}
}

// The directory goes last, since ansible-galaxy installs into the first.
func addPath(keys []string, dir string) step {
	return func(d *document) string {
		s := d.find(keys...)
		if _, has := d.findItem(s, pathList, dir); has {
			return d.text
		}
		extended := document{text: d.appendItem(s, pathList, dir)}
		first := s.lines[0]
		return extended.insertLines(first.start, d.text[first.start:d.trim(first).start]+pathMark+dir)
	}
}

// remove undoes add for every version of Ansible, and keeps whatever the user has added since.
func remove(text string) (string, error) {
	for {
		undone, err := apply(text, undoOne)
		if err != nil || undone == text {
			return undone, err
		}
		text = undone
	}
}

func undoOne(d *document) string {
	for _, key := range callbackKeys {
		if s := d.find(key); s != nil {
			if item, has := d.findItem(s, nameList, Callback); has {
				return d.removeItem(s, nameList, item)
			}
		}
	}
	// From the last mark up, which empties a setting before its turn comes, and likewise a section.
	for _, mark := range slices.Backward(d.comments) {
		comment := d.at(d.trim(mark))
		if dir, is := strings.CutPrefix(comment, pathMark); is {
			return d.undoPath(mark, dir)
		}
		if rest, is := strings.CutPrefix(comment, settingMark); is {
			return d.undoSetting(mark, strings.TrimPrefix(rest, defaultMark))
		}
		if comment == sectionMark {
			return d.undoSection(mark)
		}
		if comment == fileMark {
			return d.removeLines(mark)
		}
	}
	return d.text
}

// settingBelow returns the nearest of enable's keys below a mark, or nil.
func (d *document) settingBelow(mark span) *setting {
	var below []*setting
	for _, key := range slices.Concat(callbackKeys, collectionKeys) {
		if s := d.find(key); s != nil && s.lines[0].start >= mark.end {
			below = append(below, s)
		}
	}
	if len(below) == 0 {
		return nil
	}
	return slices.MinFunc(below, func(a, b *setting) int { return cmp.Compare(a.afterEqual, b.afterEqual) })
}

func (d *document) undoPath(mark span, dir string) string {
	if s := d.settingBelow(mark); s != nil {
		if item, has := d.findItem(s, pathList, dir); has {
			return d.removeItem(s, pathList, item)
		}
	}
	return d.removeLines(mark)
}

func (d *document) undoSetting(mark span, initial string) string {
	if s := d.settingBelow(mark); s != nil && s.lines[0].start == mark.end && d.value(s) == initial {
		return d.removeLines(append([]span{mark}, s.lines...)...)
	}
	return d.removeLines(mark)
}

func (d *document) undoSection(mark span) string {
	if s := d.sections[defaultsSection]; s != nil && s.header.start == mark.end && len(s.settings) == 0 {
		return d.removeLines(mark, s.header)
	}
	return d.removeLines(mark)
}
