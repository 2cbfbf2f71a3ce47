package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/promslog"
	"github.com/prometheus/common/version"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"github.com/prometheus/exporter-toolkit/web/kingpinflag"

	"github.com/dlx-exporter/dlx-exporter/internal/config"
	"github.com/dlx-exporter/dlx-exporter/internal/letterlog"
	"github.com/dlx-exporter/dlx-exporter/internal/monitor"
	"github.com/dlx-exporter/dlx-exporter/internal/web"
)

const (
	shutdownTimeout = 3 * time.Second
	// gcPercent is far below Go's 100. That saves a fifth of the memory, for little CPU.
	gcPercent = 30
)

// server is the serve command.
type server struct {
	sources                  *config.Sources
	logConfig                *promslog.Config
	web                      *toolkit.FlagConfig
	metricsPath, externalURL string
	openMetrics              bool

	log      *slog.Logger
	letters  *letterlog.Writer
	fleet    *monitor.Fleet
	reloaded prometheus.Gauge
}

func (c *cli) addServe() *server {
	s := &server{sources: &c.sources, logConfig: &c.log, web: kingpinflag.AddFlags(c.app, ":10359")}
	c.app.GetFlag("web.listen-address").Help("Where to serve. Repeat it for more addresses.")
	c.app.GetFlag("web.config.file").Help("TLS and basic auth for every route, in the format of github.com/prometheus/exporter-toolkit.")
	c.app.Flag("web.telemetry-path", "Path under which to expose the metrics.").Default("/metrics").StringVar(&s.metricsPath)
	c.app.Flag("web.external-url", "Where people reach the pages, for the links in alerts. It moves no route.").
		PlaceHolder("URL").StringVar(&s.externalURL)
	c.app.Flag("web.enable-openmetrics",
		`Offer OpenMetrics, with trace ids as exemplars for clients that may see ids. On Prometheus 2 it changes le="1" to le="1.0".`).
		BoolVar(&s.openMetrics)
	c.app.Command("serve", "Serve the metrics, the pages and the API (the default).").Default()
	c.commands["serve"] = s.serve
	return s
}

var plainPath = regexp.MustCompile(`^(/[\w~-][\w.~-]*)+/?$`)

func (s *server) checkWebConfig() error {
	if !plainPath.MatchString(s.metricsPath) || slices.Contains(takenPaths, s.metricsPath) {
		return fmt.Errorf("--web.telemetry-path: %q is taken or no plain path; use one such as /metrics", s.metricsPath)
	}
	if s.externalURL != "" && !isPlainURL(s.externalURL) {
		return errors.New("--web.external-url: give an address such as https://dlx.example.org/prefix, with no login or query")
	}
	if err := toolkit.Validate(*s.web.WebConfigFile); err != nil {
		return fmt.Errorf("--web.config.file: %w", err)
	}
	return nil
}

func isPlainURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, "?# ") {
		return false
	}
	return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil
}

func (s *server) serve(ctx context.Context) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	// Go would end the program at the first write of details.log to a standard output whose reader has gone.
	signal.Ignore(syscall.SIGPIPE)

	brokers, err := config.LoadAll(*s.sources)
	if err != nil {
		return err
	}
	if err := s.checkWebConfig(); err != nil {
		return err
	}
	s.log = promslog.New(s.logConfig)
	s.log.Info("Starting dlx-exporter", "version", version.Info())
	s.letters = letterlog.NewWriter(os.Stdout)
	defer s.letters.Close()
	s.fleet = monitor.NewFleet(s.log, s.letters.Log)
	defer s.fleet.Close()
	s.reloaded = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "dlx_config_last_reload_successful",
		Help: "0 if the last reload was refused, and the configuration before it still applies.",
	})
	s.apply(brokers)

	httpServer := web.NewServer(s.routes())
	failed := make(chan error, 1)
	go func() { failed <- toolkit.ListenAndServe(httpServer, s.web, s.log) }()
	for {
		select {
		case err := <-failed:
			return fmt.Errorf("%w; check --web.listen-address", err)
		case <-hangups:
			s.reload()
		case <-ctx.Done():
			go s.fleet.Close() // messages go back now, and the deferred call waits for that
			s.log.Info("Shutting down")
			grace, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
			defer cancel()
			if httpServer.Shutdown(grace) != nil {
				httpServer.Close()
			}
			return nil
		}
	}
}

func (s *server) reload() {
	brokers, err := config.LoadAll(*s.sources)
	if err != nil {
		s.reloaded.Set(0)
		s.log.Error("Cannot reload the configuration, so the old one stays", "err", err)
		return
	}
	s.apply(brokers)
	s.log.Info("Reloaded the configuration")
}

func (s *server) apply(brokers []*config.Config) {
	for _, cfg := range brokers {
		if cfg.Fault != nil {
			s.log.Error("Cannot log in to one broker, and going on with the others", config.BrokerLabel, cfg.BrokerName, "err", cfg.Fault)
		}
	}
	s.fleet.Apply(brokers)
	s.reloaded.Set(1)
}
