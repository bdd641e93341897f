package inspect

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// The test runs again as nobody, in mount and PID namespaces of its own whose /proc hides processes.
func TestNoProofRestsOnAnIncompleteProcessTable(t *testing.T) {
	if os.Getenv("HIDEPID") != "" {
		hiddenStepsSurvive(t)
		return
	}
	dir, err := os.MkdirTemp("", "hidepid")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	self, _ := os.Executable()
	shim, _ := filepath.Abs("../../python_shim")
	for _, level := range []string{"1", "2"} {
		const script = `chmod 755 . && mkdir -p a/b && cp "$1" a/b/test && cp -r "$2" . && cd a/b &&
mount -t proc -o hidepid=$HIDEPID proc /proc && setpriv --reuid 65534 --regid 65534 --clear-groups ./test -test.run "$3"`
		inner := exec.Command("sh", "-c", script, "sh", self, shim, t.Name())
		inner.Dir, inner.Env = dir, []string{"HIDEPID=" + level, "PATH=/usr/bin:/bin"}
		inner.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
		if output, err := inner.CombinedOutput(); err != nil {
			t.Errorf("hidepid=%s (this test needs root): %v\n%s", level, err, output)
		}
	}
}

func hiddenStepsSurvive(t *testing.T) {
	const step = `step = "python3 -S -c 'import ctypes, time; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); time.sleep(600)'"; ready(); `
	for name, script := range map[string]string{
		"behind tee":        `subprocess.run(["bash", "-c", "exec > >(tee log); " + step + "; :"], stdout=subprocess.PIPE)`,
		"that may signal":   `subprocess.Popen("exec " + step, shell=True); block()`,
		"beside an orphan":  `output_of("(sleep 600 &); exec " + step)`,
		"that is an orphan": `output_of("sleep 600 & " + step + " &")`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newStage(t, Task{NoticeAfter: time.Second, LeakGrace: 4 * time.Second}, step+script).survives(40)
		})
	}
	t.Run("a childless deadlock is still proven", func(t *testing.T) {
		t.Parallel()
		newStage(t, Task{}, "ready(); block()").await(ends)
	})
}
