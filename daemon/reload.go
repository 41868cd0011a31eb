package daemon

import (
	"context"
	"fmt"
	"slices"

	"crawlvet/daemon/config"
	"crawlvet/daemon/control"
	"crawlvet/daemon/engine"
	"crawlvet/daemon/gate"
	"crawlvet/daemon/scheduler"
	"crawlvet/daemon/systemd"
	"crawlvet/firewall"
)

// configure hands settings to the parts, or refuses them and changes nothing.
func (p *parts) configure(ctx context.Context, cfg *config.Config) error {
	if err := p.verifier.Configure(ctx, cfg); err != nil {
		return err
	}
	p.engine.Configure(engine.ConfigFrom(cfg))
	scheduler.SaveWakeUps(cfg.Gate.Listen == "") // The gate needs throughput instead.
	p.gate.RequireSecret(cfg.Gate.SecretFile)
	p.enforcer.SetPorts(firewall.Ports(cfg.Ban.Ports))
	return nil
}

// reload takes the context of the gate too, which in a trial can end first.
func (p *parts) reload(ctx, outward context.Context) (reply control.Reloaded, err error) {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	systemd.Reloading()
	defer systemd.Ready()

	ignored := p.verifier.Current().Config.IgnoreAgents
	cfg, err := p.Load()
	if err == nil {
		reply.NeedRestart = keepFixedKeys(p.verifier.Current().Config, cfg)
		err = p.configure(ctx, cfg)
	}
	if err != nil {
		p.reloadNotes.Store(&[]string{"The last reload was refused, and a restart would fail likewise: " + err.Error()})
		p.Log.Error("refused the new configuration; the old one keeps running", "error", err)
		return reply, fmt.Errorf("%w\nThe reload is refused, and the old settings keep running", err)
	}
	var notes []string
	for _, key := range reply.NeedRestart {
		notes = append(notes, key+" was changed, and keeps its old value until the service is restarted")
		p.Log.Warn("a changed key needs a restart", "key", key)
	}
	p.reloadNotes.Store(&notes)
	if !slices.Equal(ignored, cfg.IgnoreAgents) {
		p.commands.LiftIgnored()
	}
	p.store.Recorder.ExpectGate()
	p.gateListener.set(outward, cfg.Gate.Listen)
	p.logs.Reload(ctx)
	p.verifier.WarmUp(ctx)
	p.commands.Commit()
	p.Log.Info("reloaded the configuration")
	reply.NeedSetup = p.needSetup(cfg)
	for _, problem := range reply.NeedSetup {
		p.Log.Warn("the configuration needs setup to run", "problem", problem)
	}
	return reply, nil
}

func (p *parts) needSetup(cfg *config.Config) []string {
	problems := []string{}
	if idle := cfg.NeedsGate(); idle != "" {
		problems = append(problems, idle)
	} else if cfg.Gate.Listen != "" {
		patterns := gate.Patterns(p.ConfigPath, p.gate.Patterns())
		problems = append(problems, gate.Outgrown(p.ConfigPath, patterns, p.verifier.Current().Judge.Policy().Crawlers)...)
	}
	return problems
}

// keepFixedKeys puts back the values that only a restart can change, and names those that differed.
func keepFixedKeys(old, next *config.Config) []string {
	return slices.DeleteFunc([]string{
		keep("ban.dry_run", old.Ban.DryRun, &next.Ban.DryRun),
		keep("state_dir", old.StateDir, &next.StateDir),
		keep("socket", old.Socket, &next.Socket),
		keep("metrics.listen", old.Metrics, &next.Metrics),
		keep("webhook.url", old.Webhook, &next.Webhook),
		keep("fleet.url", old.Fleet.URL, &next.Fleet.URL),
		keep("fleet's credentials and TLS files", old.Fleet, &next.Fleet),
	}, func(key string) bool { return key == "" })
}

func keep[T comparable](key string, old T, next *T) string {
	if *next == old {
		return ""
	}
	*next = old
	return key
}

func (p *parts) reloadOnHangup(ctx, outward context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.Hangups:
			_, _ = p.reload(ctx, outward) // It logs the outcome.
		}
	}
}
