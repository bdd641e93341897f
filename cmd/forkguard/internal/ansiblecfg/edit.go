package ansiblecfg

import (
	"cmp"
	"slices"
	"strings"
)

const collection = "forkguard.core."

// Callback is the plugin that guards every play.
const Callback = collection + "guard"

// earlyPlugin starts forkguard before the inventory is read, in an Ansible whose Python does not run forkguard.pth.
const earlyPlugin = collection + "early"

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
	inventoryKeys  = []string{"enable_plugins"}
)

func sectionOf(key string) string {
	if key == inventoryKeys[0] {
		return "inventory"
	}
	return defaultsSection
}

// addition is what one Ansible needs in its file.
type addition struct {
	callbackKeys     []string
	collectionKeys   []string
	collections      string // the directory to add to the collections path, if any
	defaultPath      string // the collections path when the file sets none
	inventoryPlugins string // if set, earlyPlugin is wanted, and these are the plugins when the file sets none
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
	steps := []step{addSection(defaultsSection)}
	if a.collections != "" {
		steps = append(steps, addSetting(a.collectionKeys, a.defaultPath), addPath(a.collectionKeys, a.collections))
	}
	steps = append(steps, addSetting(a.callbackKeys, ""), addName(a.callbackKeys, Callback))
	if a.inventoryPlugins != "" {
		// Last, since Ansible loads them all before it tries the first.
		steps = append(steps, addSection(sectionOf(inventoryKeys[0])),
			addSetting(inventoryKeys, a.inventoryPlugins), addName(inventoryKeys, earlyPlugin))
	}
	return apply(text, steps...)
}

func addSection(name string) step {
	return func(d *document) string {
		if d.sections[name] != nil {
			return d.text
		}
		return d.insertLines(len(d.text), sectionMark, "["+name+"]")
	}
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
		home := d.sections[sectionOf(keys[0])]
		return d.insertLines(home.header.end, home.indent+mark, home.indent+line)
	}
}

func addName(keys []string, name string) step {
	return func(d *document) string {
		s := d.find(keys...)
		if _, has := d.findItem(s, nameList, name); has {
			return d.text
		}
		return d.appendItem(s, nameList, name)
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
	for _, key := range slices.Concat(callbackKeys, inventoryKeys) {
		for _, name := range []string{Callback, earlyPlugin} {
			if s := d.find(key); s != nil {
				if item, has := d.findItem(s, nameList, name); has {
					return d.removeItem(s, nameList, item)
				}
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
	for _, key := range slices.Concat(callbackKeys, collectionKeys, inventoryKeys) {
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
	for _, s := range d.sections {
		if s.header.start == mark.end && len(s.settings) == 0 {
			return d.removeLines(mark, s.header)
		}
	}
	return d.removeLines(mark)
}
