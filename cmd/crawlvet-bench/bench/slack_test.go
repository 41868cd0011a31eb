package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"crawlvet/cmd/crawlvet-bench/lab"
	"crawlvet/cmd/crawlvet-bench/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// Only a build without cgo sets the slack, so this test needs the lab's binary.
func TestEveryThreadSleepsLateUnlessThereIsAGate(t *testing.T) {
	labtest.Run(t, func(l *lab.Lab) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		s, err := l.NewSite("")
		must(err)
		must(s.Start())
		defer s.Kill()
		for _, step := range []struct{ config, want string }{
			{"", "1000000"}, {"gate: {listen: '127.0.0.1:9812'}", "50000"}, {"", "1000000"},
		} {
			must(s.Configure(step.config))
			must(s.Command("reload").Run())
			threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", s.Process().Pid))
			must(err)
			for _, thread := range threads {
				slack, err := os.ReadFile("/proc/" + thread.Name() + "/timerslack_ns")
				must(err)
				if got := strings.TrimSpace(string(slack)); got != step.want {
					t.Errorf("with %q, a thread's slack is %s ns, want %s", step.config, got, step.want)
				}
			}
		}
	})
}
