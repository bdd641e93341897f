package notice

import (
	"bufio"
	"io"
	"reflect"
	"testing"
	"time"
)

func TestAStuckReaderHoldsNobodyUp(t *testing.T) {
	reader, pipe := io.Pipe()
	defer reader.Close()
	w := NewWriter(pipe)
	for range 10 * queueLength {
		w.Say("waiting", "h1", "text")
	}
	w.Flush()
	if line, _ := bufio.NewReader(reader).ReadString('\n'); line != "forkguard: waiting: h1: text\n" {
		t.Error(line)
	}
}

func TestHostsInOneStateShareNoticesThatBackOff(t *testing.T) {
	var board Board
	var times []int
	for second := 60; second < 1000; second++ {
		now := time.Duration(second) * time.Second
		standing := []Standing{{"ssh", now - time.Second}}
		if second > 60 {
			standing = append(standing, Standing{"ssh", now})
		}
		for _, group := range board.Due(now, standing) {
			if times = append(times, second); !reflect.DeepEqual(group, []int{1, 0}) {
				t.Error(second, group)
			}
		}
	}
	if !reflect.DeepEqual(times, []int{61, 122, 244, 488, 976}) {
		t.Error(times)
	}
}

func TestStatesAreKeptApartAndForgotten(t *testing.T) {
	var board Board
	standing := []Standing{{"ssh", time.Minute}, {"lock", time.Hour}}
	board.Due(0, standing)
	if due := board.Due(gather, standing); !reflect.DeepEqual(due, [][]int{{1}, {0}}) {
		t.Error(due)
	}
	if board.Due(2*gather, nil); len(board.groups) != 0 {
		t.Error(board.groups)
	}
}

func TestHosts(t *testing.T) {
	if got := Hosts([]string{"a", "b", "c", "d", "e", "f", "g"}); got != "a, b, c, d, e and 2 more" {
		t.Error(got)
	}
}
