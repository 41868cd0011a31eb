package stored

import (
	"flag"
	"iter"
	"maps"
	"os"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line overrides it.
	os.Exit(m.Run())
}

// A save reads its changes long after it has taken them, and must see them as they were.
func TestTakenChangesBringADiskToTheirMoment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type save struct {
			changes iter.Seq[Item]
			want    map[int]int
		}
		m, model, disk := NewMap[int, int]("test"), map[int]int{}, map[int]int{}
		var saves []save
		keys := rapid.IntRange(0, 3)
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				key, value := keys.Draw(t, "key"), rapid.Int().Draw(t, "value")
				m.Put(key, value)
				model[key] = value
			},
			"delete": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				m.Delete(key)
				delete(model, key)
			},
			"take": func(*rapid.T) { saves = append(saves, save{m.TakeUnsaved(), maps.Clone(model)}) },
			"": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				want, present := model[key]
				if got, found := m.Get(key); got != want || found != present || m.Len() != len(model) {
					t.Fatalf("key %d gives %d, %v; want %d, %v", key, got, found, want, present)
				}
			},
		})
		for i, save := range saves {
			for item := range save.changes {
				if delete(disk, item.Key.(int)); item.Value != nil {
					disk[item.Key.(int)] = *item.Value.(*int)
				}
			}
			if !maps.Equal(disk, save.want) {
				t.Fatalf("save %d leaves %v, want %v", i, disk, save.want)
			}
		}
	})
}

func TestSetLeavesATakenValueAlone(t *testing.T) {
	m := NewMap[string, int]("test")
	m.Put("key", 1)
	taken := m.TakeUnsaved()
	m.Set("key", 2)
	for item := range taken {
		if saved := *item.Value.(*int); saved != 1 {
			t.Errorf("the save reads %d", saved)
		}
	}
	if m.At("key") != 2 || m.Unsaved() != 0 {
		t.Errorf("the map has %d, and %d changes", m.At("key"), m.Unsaved())
	}
}
