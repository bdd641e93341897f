package ansiblecfg

import (
	"strings"
	"testing"
)

var (
	current = addition{callbackKeys: callbackKeys[:1]}
	between = addition{callbackKeys: callbackKeys}
	apart   = addition{callbackKeys: callbackKeys[:1], inventoryPlugins: "auto, ini"}
	oldest  = addition{callbackKeys: callbackKeys[1:], collectionKeys: collectionKeys[1:], collections: "/site", defaultPath: "~/c:/usr/c"}
)

// In the tables @ is the callback, and #S, #K and #P are the marks.
var spell = strings.NewReplacer("@", Callback, "#S", sectionMark, "#K", settingMark, "#P", pathMark+"/site").Replace

var edits = []struct {
	name          string
	needed        addition
	before, after string
}{
	{"empty", current, "", "#S\n[defaults]\n#K\ncallbacks_enabled = @\n"},
	{"new key", current, "[defaults]\nforks = 9\n", "[defaults]\n#K\ncallbacks_enabled = @\nforks = 9\n"},
	{"existing list", current, "[defaults]\ncallbacks_enabled=a,b\n", "[defaults]\ncallbacks_enabled=a,b, @\n"},
	{"colon and capitals", current, "[defaults]\nCallbacks_Enabled: a\n", "[defaults]\nCallbacks_Enabled: a, @\n"},
	{"inline comment", current, "[defaults] ; x\ncallbacks_enabled = a\t; b\n", "[defaults] ; x\ncallbacks_enabled = a, @\t; b\n"},
	{"empty value", current, "[defaults]\ncallbacks_enabled = ; none\n", "[defaults]\ncallbacks_enabled = @ ; none\n"},
	{"trailing comma", current, "[defaults]\ncallbacks_enabled = a ,\n", "[defaults]\ncallbacks_enabled = a , @,\n"},
	{"continuation", current, "[defaults]\ncallbacks_enabled =\n a,\n# c\n\n b\nx=1", "[defaults]\ncallbacks_enabled =\n a,\n# c\n\n b, @\nx=1"},
	{"commented out", current, "[defaults]\n#callbacks_enabled = @\n", "[defaults]\n#K\ncallbacks_enabled = @\n#callbacks_enabled = @\n"},
	{"a longer name", current, "[defaults]\ncallbacks_enabled = @ian\n", "[defaults]\ncallbacks_enabled = @ian, @\n"},
	{"indented keys", current, "[defaults]\n\n\tforks = 9\n", "[defaults]\n\t#K\n\tcallbacks_enabled = @\n\n\tforks = 9\n"},
	{"indented section", current, "[defaults]\n [x]\n", "[defaults]\n #K\n callbacks_enabled = @\n [x]\n"},
	{"CRLF", current, "[defaults]\r\nforks = 9\r\n", "[defaults]\r\n#K\r\ncallbacks_enabled = @\r\nforks = 9\r\n"},
	{"no final newline", current, "[defaults]", "[defaults]\n#K\ncallbacks_enabled = @"},
	{"no section", current, "[x]\r\ncallbacks_enabled = a", "[x]\r\ncallbacks_enabled = a\r\n#S\r\n[defaults]\r\n#K\r\ncallbacks_enabled = @"},
	{"a header inside a value", current, "[x]\na = 1\n [defaults]\n", "[x]\na = 1\n [defaults]\n#S\n[defaults]\n#K\ncallbacks_enabled = @\n"},
	{"inherited", current, "[DEFAULT]\ncallbacks_enabled = a\n[defaults]\n", "[DEFAULT]\ncallbacks_enabled = a, @\n[defaults]\n"},
	{"Latin-1", current, "# caf\xe9\n[defaults]\n", "# caf\xe9\n[defaults]\n#K\ncallbacks_enabled = @\n"},
	{"old key still read", between, "[defaults]\ncallback_whitelist = a\n", "[defaults]\ncallback_whitelist = a, @\n"},
	{"new key wins", between, "[defaults]\ncallback_whitelist = a\ncallbacks_enabled = b\n", "[defaults]\ncallback_whitelist = a\ncallbacks_enabled = b, @\n"},
	{"old key ignored", current, "[defaults]\ncallback_whitelist = a\n", "[defaults]\n#K\ncallbacks_enabled = @\ncallback_whitelist = a\n"},
	{
		"new path", oldest, "[defaults]\n",
		"[defaults]\n#K\ncallback_whitelist = @\n#K" + defaultMark + "~/c:/usr/c\n#P\ncollections_paths = ~/c:/usr/c:/site\n",
	},
	{
		"existing path", oldest, "[defaults]\ncallback_whitelist = a\ncollections_paths = ./c ; ours",
		"[defaults]\ncallback_whitelist = a, @\n#P\ncollections_paths = ./c:/site ; ours",
	},
	{
		"new inventory plugins", apart, "[defaults]\ncallbacks_enabled = a\n",
		"[defaults]\ncallbacks_enabled = a, @\n#S\n[inventory]\n#K" + defaultMark + "auto, ini\nenable_plugins = auto, ini, " + earlyPlugin + "\n",
	},
	{
		"the user's inventory plugins", apart, "[inventory]\nenable_plugins = yaml\n[defaults]\ncallbacks_enabled = a\n",
		"[inventory]\nenable_plugins = yaml, " + earlyPlugin + "\n[defaults]\ncallbacks_enabled = a, @\n",
	},
	{"the user's own path", oldest, "[defaults]\ncallback_whitelist=a\ncollections_paths=/site", "[defaults]\ncallback_whitelist=a, @\ncollections_paths=/site"},
}

func TestAddAndRemove(t *testing.T) {
	for _, edit := range edits {
		before, want := spell(edit.before), spell(edit.after)
		if got, err := add(before, edit.needed); err != nil || got != want {
			t.Errorf("%s: add gave %q, %v", edit.name, got, err)
		}
		if got, err := add(want, edit.needed); err != nil || got != want {
			t.Errorf("%s: a second add gave %q, %v", edit.name, got, err)
		}
		if got, err := remove(want); err != nil || got != before {
			t.Errorf("%s: remove gave %q, %v", edit.name, got, err)
		}
	}
}

func TestRemoveKeepsTheUsersLaterEdits(t *testing.T) {
	for _, edit := range [][2]string{
		{"#S\n[defaults]\n#K\ncallbacks_enabled = @, b\n", "[defaults]\ncallbacks_enabled = b\n"},
		{"#S\n[defaults]\n#K\ncallbacks_enabled = @\nforks = 9\n", "[defaults]\nforks = 9\n"},
		{"[defaults]\ncallbacks_enabled = a,'@',b\n", "[defaults]\ncallbacks_enabled = a,b\n"},
		{"[defaults]\ncallbacks_enabled =\n a,\n @,\n b\n", "[defaults]\ncallbacks_enabled =\n a,\n b\n"},
		{"[defaults]\ncallbacks_enabled = a,\n @\nforks = 9\n", "[defaults]\ncallbacks_enabled = a\nforks = 9\n"},
		{"[defaults]\ncallbacks_enabled = @,\n a\n", "[defaults]\ncallbacks_enabled =\n a\n"},
		{"[defaults]\ncallbacks_enabled = @\n ,a\n", "[defaults]\ncallbacks_enabled =\n a\n"},
		{"[defaults]\n#K\nforks = 9\ncallbacks_enabled = a\n", "[defaults]\nforks = 9\ncallbacks_enabled = a\n"},
		{"[defaults]\n#K" + defaultMark + "/a\n#P\ncollections_path = /a:/site:/b\n", "[defaults]\ncollections_path = /a:/b\n"},
	} {
		if got, err := remove(spell(edit[0])); err != nil || got != edit[1] {
			t.Errorf("%q gave %q, %v", edit[0], got, err)
		}
	}
}

func TestWhatAnsibleRejectsIsRefusedWithItsLine(t *testing.T) {
	for text, reason := range map[string]string{
		"forks = 9\n":                   "line 1 comes before any [section]",
		"[defaults]\nforks\n":           "line 2 is neither",
		"[defaults]\n= 1\n":             "line 2 is neither",
		"[defaults]\na = 1\nA = 2\n":    `line 3 repeats the key "a"`,
		"[defaults]\n[x]\n[defaults]\n": `line 3 repeats the section "defaults"`,
		"\ufeff[defaults]\n":            "byte-order mark",
	} {
		if _, err := add(text, current); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

// values is all that a reader of the file sees.
func values(t *testing.T, text string) map[[2]string]string {
	t.Helper()
	doc, err := parse(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	all := map[[2]string]string{}
	for name, section := range doc.sections {
		for key, s := range section.settings {
			all[[2]string{name, key}] = doc.value(s)
		}
	}
	return all
}

func FuzzEdit(f *testing.F) {
	for _, edit := range edits {
		f.Add(spell(edit.before))
		f.Add(spell(edit.after))
	}
	f.Fuzz(func(t *testing.T, before string) {
		if _, err := parse(before); err != nil {
			return
		}
		clean, err := remove(before)
		if err != nil {
			t.Fatalf("remove: %v", err)
		}
		for _, needed := range []addition{current, between, oldest, apart} {
			after, err := add(clean, needed)
			if err != nil {
				t.Fatalf("add: %v", err)
			}
			if again, _ := add(after, needed); again != after {
				t.Fatalf("%q became %q", after, again)
			}
			if undone, err := remove(after); undone != clean {
				t.Fatalf("%q, edited to %q, came back as %q, %v", clean, after, undone, err)
			}
			now := values(t, after)
			for key, value := range values(t, clean) {
				if ours := strings.HasPrefix(key[1], "callback") || strings.HasPrefix(key[1], "collections") || key[1] == "enable_plugins"; !ours && now[key] != value {
					t.Fatalf("%v changed in %q", key, after)
				}
			}
		}
	})
}
