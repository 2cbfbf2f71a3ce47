# Rules for dlx-exporter, for Prometheus 2.42 or later. docs/alerts.md says what to do about each alert.
#
# critical  Messages are being count-maxed (their retries are exhausted) or lost now, or the exporter is blind.
# warning   Somebody should change something.
# info      Something is unknown.
#
# Owners, severities and thresholds are set in the exporter's configuration, so this file needs no edit. A group's
# rules run in order, and some rely on that. Those named instance:... are working steps.
# Metrics are joined within one exporter, `on (job, cluster, instance)`, and replicas merged last, which keeps every other label.
# keep_firing_for bridges a failed poll or a restart.
groups:
  - name: dlx-exporter.arrivals
    # Prometheus's default of a minute would hold the pages up.
    interval: 15s
    rules:
      - record: instance:dlx_exporter:start_time_seconds
        expr: max by (job, cluster, instance) (process_start_time_seconds and on (job, cluster, instance) dlx_up)

      # The next four stand in for increase(), which misses a series' first event and rounds a count up. The first is a
      # copy, so that no scrape can end between the others. `alert` says which threshold applies.
      - record: instance:dlx_counters:now
        expr: |2
            label_replace(dlx_up > 0, "alert", "up", "", "")
          or label_replace(dlx_dead_letters_total > 0, "alert", "arrived", "", "")
          or label_replace(dlx_retries_exhausted_total > 0, "alert", "exhausted", "", "")
          or label_replace(
              label_replace(dlx_lost_messages_total > 0, "alert", "lost", "", "")
            or label_replace(dlx_inferred_dead_letters_total{reason="delivery_limit"} > 0, "alert", "exhausted", "", "")
            or label_replace(dlx_inferred_dead_letters_total{reason!="delivery_limit"} > 0, "alert", "arrived", "", ""),
            "evidence", "inferred", "", "")

      # The rise since the last evaluation. All of a counter is new if it has no past in this process, unless Prometheus has only just met that.
      - record: instance:dlx_counters:step
        expr: |
          (
              instance:dlx_counters:now{alert!="up"} - on (job, cluster, instance, vhost, queue, source_queue, reason, alert, evidence) group_left ()
              max by (job, cluster, instance, vhost, queue, source_queue, reason, alert, evidence) (last_over_time(instance:dlx_counters:before[1h])) >= 0
              unless on (job, cluster, instance) instance:dlx_exporter:start_time_seconds > max_over_time(instance:dlx_exporter:polled_at[1h])
            or
              instance:dlx_counters:now{alert!="up"}
              and on (job, cluster, instance) (max_over_time(instance:dlx_exporter:polled_at[1h]) or time() - instance:dlx_exporter:start_time_seconds < 300)
          ) > 0

      # A counter that a working exporter lacks is back at 0.
      - record: instance:dlx_counters:before
        expr: |2
            instance:dlx_counters:now{alert!="up"}
          or
            0 * (last_over_time(instance:dlx_counters:before[1h]) > 0) and on (job, cluster, instance) instance:dlx_counters:now{alert="up"}

      - record: instance:dlx_exporter:polled_at
        expr: time() * group by (job, cluster, instance) (instance:dlx_counters:now{alert="up"}) or 0 * (time() - instance:dlx_exporter:start_time_seconds < 300)

      # The next four read this copy, and the first two of them the past of the others.
      - record: instance:dlx_queue_messages:seen
        expr: dlx_queue_messages{role=~"dead_letter|delay"}

      # How far a queue grew while no exporter ran. It has a value once: when every process that reports the queue is newer than all that did before.
      - record: instance:dlx_queue_messages:unwatched_rise
        expr: |
          instance:dlx_queue_messages:seen{role="dead_letter"} - ignoring (instance, pod, node, pod_template_hash) group_left ()
          last_over_time(dlx:queue_messages:max[6h]) > 0
          and ignoring (instance, pod, node, pod_template_hash) (
            min without (instance, pod, node, pod_template_hash) (0 * instance:dlx_queue_messages:seen + on (job, cluster, instance) group_left () instance:dlx_exporter:start_time_seconds)
            > last_over_time(dlx:queue_watcher_start_time_seconds:max[6h]) + 1
          )

      # A new process gives its own start until it sees a fall, so the time that its predecessor gave is kept.
      - record: instance:dlx_queue_last_drain:timestamp
        expr: |2
            0 * (dlx_queue_last_drain_timestamp_seconds < on (job, cluster, instance) group_left () (instance:dlx_exporter:start_time_seconds + 120))
            + ignoring (instance, pod, node, pod_template_hash) group_left ()
            max without (instance, pod, node, pod_template_hash) (last_over_time(instance:dlx_queue_last_drain:timestamp[6h]))
            and on (job, cluster, instance, vhost, queue) (instance:dlx_queue_messages:seen > 0) >= ignoring (instance, pod, node, pod_template_hash) group_left ()
            (last_over_time(dlx:queue_messages:max[6h]) > 0)
          or
            dlx_queue_last_drain_timestamp_seconds

      - record: dlx:queue_messages:max
        expr: max without (instance, pod, node, pod_template_hash) (instance:dlx_queue_messages:seen)

      - record: dlx:queue_watcher_start_time_seconds:max
        expr: max without (instance, pod, node, pod_template_hash) (0 * instance:dlx_queue_messages:seen + on (job, cluster, instance) group_left () instance:dlx_exporter:start_time_seconds)

      # With that growth as arrivals of unknown cause, less what the new process has counted: a tap may have held those messages.
      - record: instance:dlx_counters:increase5m
        expr: |
          sum without (role) (
              sum_over_time(instance:dlx_counters:step[5m])
            or
              label_replace(label_replace(
                (
                    max_over_time(instance:dlx_queue_messages:unwatched_rise[5m]) - on (job, cluster, instance, vhost, queue) group_left ()
                    sum by (job, cluster, instance, vhost, queue) (sum_over_time(instance:dlx_counters:step{alert="arrived", evidence!="inferred"}[5m]))
                  or
                    max_over_time(instance:dlx_queue_messages:unwatched_rise[5m])
                ) > 0,
              "reason", "unknown", "", ""), "alert", "arrived", "", "")
          )

      # Those above the threshold of their source, or else of their queue.
      - record: instance:dlx_counters:alerting
        expr: |2
            instance:dlx_counters:increase5m > on (job, cluster, instance, vhost, queue, source_queue, alert) group_left ()
            max by (job, cluster, instance, vhost, queue, source_queue, alert) (last_over_time(dlx_source_alert_threshold[5m]))
          or
            instance:dlx_counters:increase5m
            unless on (job, cluster, instance, vhost, queue, source_queue, alert) last_over_time(dlx_source_alert_threshold[5m])
            unless instance:dlx_counters:increase5m <= on (job, cluster, instance, vhost, queue, alert) group_left ()
            max by (job, cluster, instance, vhost, queue, alert) (last_over_time(dlx_alert_threshold[5m]))

      - record: dlx:dead_letters:increase5m
        expr: max without (instance, pod, node, pod_template_hash, alert) (instance:dlx_counters:increase5m{alert="arrived", evidence!="inferred"} or 0 * dlx_dead_letters_total)

      - record: dlx:retries_exhausted:increase5m
        expr: max without (instance, pod, node, pod_template_hash, alert) (instance:dlx_counters:increase5m{alert="exhausted", evidence!="inferred"} or 0 * dlx_retries_exhausted_total)

      - alert: DLXRetriesExhausted
        expr: max without (instance, pod, node, pod_template_hash, alert, reason) (instance:dlx_counters:alerting{alert="exhausted"})
        labels: &page {severity: '{{ or $labels.severity "critical" }}'}
        annotations:
          summary: >-
            {{ if eq $labels.evidence "inferred" }}Inferred: count-maxed{{ else }}Count-maxed{{ end }} messages from {{ or $labels.source_queue "an unknown source" }}
            exhausted their retries{{ with $labels.queue }} and reached {{ . }}{{ end }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }}
            {{- $own := printf "source_queue=%q" $labels.source_queue }}{{ range $name, $is := $labels }}{{ $own = printf "%s,%s=%q" $own $name $is }}{{ end }}
            {{- range printf "group by (reason) (dlx:dead_letters:increase5m{%s,reason!='unknown'} > 0)" $own | query | sortByLabel "reason" }} ({{ .Labels.reason }}){{ end }}
          description: &how_many >-
            About {{ $value }} in the last 5 minutes.
            {{- if eq $labels.evidence "inferred" }}
            {{- $own := printf "job=%q,cluster=%q,vhost=%q,queue=%q,source_queue=%q,reason=%q" $labels.job $labels.cluster $labels.vhost $labels.queue $labels.source_queue (or $labels.reason "delivery_limit") }}
            {{- range $i, $_ := printf "max by (figure) (dlx_estimate_evidence{%s})" $own | query | sortByLabel "figure" }}{{ if $i }};{{ else }} Evidence:{{ end }}
            {{ if eq .Labels.figure "arrived" }}the queue grew by {{ .Value }}{{ else if eq .Labels.figure "counted" }}the broker counted {{ .Value }}
            {{- else if eq .Labels.figure "left" }}{{ .Value }} left the source unacknowledged{{ else }}it redelivered {{ .Value }}{{ end }}{{ end }}{{ end }}
          since: &since >-
            {{ $own := printf "job=%q,cluster=%q,vhost=%q,queue=%q,source_queue=%q" $labels.job $labels.cluster $labels.vhost $labels.queue $labels.source_queue }}
            {{- printf "floor(min(ALERTS_FOR_STATE{alertname=~'DLXRetriesExhausted|DLXMessagesLost',%s}) or vector(time()))" $own | query | first | value | humanizeTimestamp }}
          page_url: &page_url >-
            {{ $own := printf "job=%q,cluster=%q" $labels.job $labels.cluster }}
            {{- range printf "topk(1, last_over_time(dlx_web_info{%s}[1h]) and on (instance) last_over_time(dlx_vhost_visible{%[1]s,vhost=~%q}[1h]))" $own (or (reReplaceAll "[^\\w]" "." $labels.vhost) ".*") | query }}
            {{- .Labels.external_url }}/{{ with or $labels.queue $labels.source_queue }}queue?vhost={{ urlquery $labels.vhost }}&name={{ urlquery . }}{{ end }}{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted

      - alert: DLXMessagesLost
        expr: max without (instance, pod, node, pod_template_hash, alert) (instance:dlx_counters:alerting{alert="lost"})
        labels: *page
        annotations:
          summary: >-
            Inferred: messages died in {{ or $labels.queue "an unknown queue" }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }}
            and reached no other ({{ $labels.reason }})
          description: *how_many
          since: *since
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxmessageslost

      - alert: DLXDeadLettersArrived
        expr: |
          max without (instance, pod, node, pod_template_hash, alert) (
            instance:dlx_counters:alerting{alert="arrived", queue!=""}
            # What passes through a delay queue is not dead yet.
            unless on (job, cluster, instance, vhost, queue) last_over_time(dlx_queue_info{role="delay"}[10m])
            # An estimate is needed only where the queue's own figures show nothing.
            unless (
              instance:dlx_counters:alerting{evidence="inferred"}
              and on (job, cluster, instance, vhost, queue) max_over_time(instance:dlx_counters:increase5m{alert="arrived", evidence!="inferred"}[5m])
            )
          )
        labels: &ticket {severity: '{{ or $labels.severity "warning" }}'}
        annotations:
          summary: >-
            {{ if eq $labels.evidence "inferred" }}Inferred: dead{{ else }}Dead{{ end }} letters {{ with $labels.source_queue }}from {{ . }} {{ end }}reached {{ $labels.queue }}
            in vhost {{ $labels.vhost }} ({{ if eq $labels.reason "unknown" }}reason unknown{{ else }}{{ $labels.reason }}{{ end }})
          description: *how_many
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived

  - name: dlx-exporter.dead-letters
    rules:
      # Only for dead-letter queues that have an hour of history to compare with.
      - record: dlx:dead_letters:rate5m
        expr: |
          max without (instance, pod, node, pod_template_hash) (
            rate(dlx_dead_letters_total[5m]) > 0
            and on (job, cluster, instance, vhost, queue) (
              dlx_queue_info{role="dead_letter"} and ignoring (instance, pod, node, pod_template_hash, type) dlx_queue_info offset 1h
            )
          )

      # The rate of the hour that ended 15 minutes ago. A series younger than that may be an old one
      # with a new label, so it is compared with any of the same queue, source and reason.
      - record: dlx:dead_letters:usual_rate
        expr: |2
            max without (instance, pod, node, pod_template_hash) (rate(dlx_dead_letters_total[1h] offset 15m))
            and dlx:dead_letters:rate5m
            and ignoring (instance, pod, node, pod_template_hash) dlx_dead_letters_total offset 75m
          or
            0 * dlx:dead_letters:rate5m + on (job, cluster, vhost, queue, source_queue, reason) group_left ()
            max by (job, cluster, vhost, queue, source_queue, reason) (rate(dlx_dead_letters_total[1h] offset 15m))
          or
            0 * dlx:dead_letters:rate5m

      - record: instance:dlx_oldest_dead_letter:age_seconds
        # An unread queue that loses no messages has held its oldest since it last fell.
        expr: |
          (
              time() - dlx_sample_oldest_death_timestamp_seconds
            or
              max without (role) (time() - instance:dlx_queue_last_drain:timestamp{role="dead_letter"})
              unless on (job, cluster, instance, vhost, queue) (
                dlx_sample_status{status=~"ok|draining"} or dlx_queue_consumers > 0 or dlx_queue_ttl_seconds or dlx_queue_messages >= dlx_queue_max_messages
              )
          )
          and on (job, cluster, instance, vhost, queue) dlx_queue_messages > 0
          unless on (job, cluster, instance, vhost, queue) dlx_queue_info{type="stream"}

      - alert: DLXDeadLettersLost
        # This metric has a severity label of its own, so the configured one comes as alert_severity.
        expr: |
          max without (instance, pod, node, pod_template_hash, alert_severity) (
            label_replace(dlx_route_problem{severity="loss"}, "severity", "$1", "alert_severity", "(.*)")
          ) == 1
        for: 5m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: The broker would drop dead letters from {{ $labels.queue }} in vhost {{ $labels.vhost }} ({{ $labels.problem }})
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadletterslost

      - alert: DLXRequeueLoop
        expr: label_replace(max without (instance, pod, node, pod_template_hash) (dlx_requeue_loop) == 1, "evidence", "inferred", "", "")
        for: 5m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: 'Inferred: {{ $labels.queue }} in vhost {{ $labels.vhost }} delivers the same messages again and again, and they never leave'
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxrequeueloop

      - alert: DLXDeadLettersBlocked
        # resets() counts falls. A busy source always has a few in flight, but their number falls too.
        expr: max without (instance, pod, node, pod_template_hash) (dlx_pending_dead_letters > 0 unless resets(dlx_pending_dead_letters[5m]) > 0)
        for: 10m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} holds {{ $value }} dead letters that it cannot hand over'
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersblocked

      - alert: DLXDeadLetterSurge
        expr: dlx:dead_letters:rate5m > clamp_min(5 * dlx:dead_letters:usual_rate, 0.2)
        for: 5m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: >-
            Dead letters from {{ or $labels.source_queue "an unknown source" }} are surging into
            {{ $labels.queue }} in vhost {{ $labels.vhost }} ({{ $labels.reason }})
          description: '{{ humanize $value }} a second, over 5 times the rate of the hour before.'
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersurge

      # Reading a stream removes nothing from it, so its length and age are no backlog.
      - alert: DLXQueueGrowing
        expr: |
          max without (instance, pod, node, pod_template_hash, role) (
            dlx_queue_messages{role="dead_letter"} > ignoring (instance, pod, node, pod_template_hash) group_left () dlx:queue_messages:max offset 15m
            and on (job, cluster, instance, vhost, queue) time() - instance:dlx_queue_last_drain:timestamp > 15 * 60
            unless on (job, cluster, instance, vhost, queue) dlx_queue_info{type="stream"}
          )
        for: 30m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} has grown to {{ $value }} dead letters and nobody drains it'
          description: &commonest_cause >-
            {{ $own := "" }}{{ range $name, $is := $labels }}{{ $own = printf "%s%s=%q," $own $name $is }}{{ end }}
            {{- range printf "topk(1, dlx_sample_messages{queue=%q} > 0 and on (job, cluster, instance, vhost, queue) dlx_queue_messages{%s})" $labels.queue $own | query -}}
            Commonest cause: {{ .Labels.reason }}, from {{ or .Labels.source_queue "an unknown source" }}{{ end }}
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuegrowing

      - alert: DLXDeadLettersOld
        expr: |
          max without (instance, pod, node, pod_template_hash) (
            instance:dlx_oldest_dead_letter:age_seconds > on (job, cluster, instance, vhost, queue) group_left () (
                max by (job, cluster, instance, vhost, queue) (dlx_alert_threshold{alert="max_age_seconds"})
              or
                24 * 3600 * group by (job, cluster, instance, vhost, queue) (instance:dlx_oldest_dead_letter:age_seconds)
            )
          )
        for: 15m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} holds a message that died at least {{ humanizeDuration $value }} ago'
          description: *commonest_cause
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersold

      - alert: DLXQueueNearLimit
        expr: |
          max without (instance, pod, node, pod_template_hash, role) (
            dlx_queue_messages{role="dead_letter"} / on (job, cluster, instance, vhost, queue) group_left ()
            max by (job, cluster, instance, vhost, queue) (dlx_queue_max_messages)
            unless on (job, cluster, instance, vhost, queue) dlx_queue_info{type="stream"}
          ) > 0.8
        for: 5m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} is at {{ humanizePercentage $value }} of its length limit'
          description: *commonest_cause
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuenearlimit

      - alert: DLXQueueNearTTL
        expr: |
          max without (instance, pod, node, pod_template_hash) (
            instance:dlx_oldest_dead_letter:age_seconds / on (job, cluster, instance, vhost, queue) group_left ()
            max by (job, cluster, instance, vhost, queue) (dlx_queue_ttl_seconds{role="dead_letter"})
          ) > 0.8
        for: 5m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: The oldest message of {{ $labels.queue }} in vhost {{ $labels.vhost }} has used {{ humanizePercentage $value }} of the queue's TTL
          description: *commonest_cause
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuenearttl

      - alert: DLXDelayQueueStalled
        expr: |
          max without (instance, pod, node, pod_template_hash, role) (
              # It must be growing: under even traffic a healthy tier's depth is flat and never seen to fall.
              dlx_queue_messages{role="delay"} > ignoring (instance, pod, node, pod_template_hash) group_left () dlx:queue_messages:max offset 15m
              and on (job, cluster, instance, vhost, queue) (
                time() - instance:dlx_queue_last_drain:timestamp > on (job, cluster, instance, vhost, queue) group_left () (
                    2 * max by (job, cluster, instance, vhost, queue) (dlx_queue_ttl_seconds) + 15 * 60
                  or
                    3600 * group by (job, cluster, instance, vhost, queue) (dlx_queue_messages{role="delay"})
                )
              )
            or
              # A quorum queue's own delayed retry.
              dlx_queue_delayed_messages > 0 and ignoring (instance, pod, node, pod_template_hash) dlx_queue_delayed_messages offset 1h > 0
              unless ignoring (instance, pod, node, pod_template_hash) resets(dlx_queue_delayed_messages[1h]) > 0
          )
        for: 15m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} has {{ $value }} messages waiting for a retry, and is not seen to release any'
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdelayqueuestalled

  # While one of these fires, the silence of the others means less, or nothing.
  - name: dlx-exporter.visibility
    rules:
      - alert: DLXQueueBlind
        expr: max without (instance, pod, node, pod_template_hash) (dlx_queue_blind) == 1
        for: 15m
        keep_firing_for: 6m
        labels: {severity: '{{ or $labels.severity "info" }}'}
        annotations:
          summary: >-
            The causes of dead letters in {{ $labels.queue }} in vhost {{ $labels.vhost }} are unknown
            ({{ if eq $labels.status "ok" }}only part of it is sampled
            {{- else if eq $labels.status "from_tap" }}they came before its tap
            {{- else }}not read: {{ $labels.status }}{{ end }})
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueueblind

      - alert: DLXTapFailing
        # The statuses left out describe the queue and its routes, and no repair of the tap changes them.
        expr: |
          max without (instance, pod, node, pod_template_hash) (dlx_tap_status{status!~"ok|default_exchange|exchange_type|direct_publishes|queue_full|self_loop|standby"})
          unless ignoring (instance, pod, node, pod_template_hash, status) dlx_tap_status{status="ok"}
        for: 15m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: The tap of {{ $labels.queue }} in vhost {{ $labels.vhost }} does not work ({{ $labels.status }})
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxtapfailing

      - alert: DLXStreamLagging
        expr: min without (instance, pod, node, pod_template_hash) (dlx_stream_lag_entries) > 1000
        for: 10m
        keep_firing_for: 6m
        labels: *ticket
        annotations:
          summary: The exporter is {{ $value }} dead letters behind on {{ $labels.queue }} in vhost {{ $labels.vhost }}
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxstreamlagging

      - alert: DLXVhostNotVisible
        expr: max without (instance, pod, node, pod_template_hash) (dlx_vhost_visible or dlx_vhosts_selected) == 0
        for: 15m
        keep_firing_for: 6m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.vhost }}The exporter's user has no permission on vhost {{ . }}
            {{- else }}The exporter's vhost filter matches nothing{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxvhostnotvisible

      - alert: DLXLimitExceeded
        expr: max without (instance, pod, node, pod_template_hash) (dlx_limit_exceeded) == 1
        for: 15m
        keep_firing_for: 6m
        labels: {severity: warning}
        annotations:
          summary: The exporter of job {{ $labels.job }} is over its limit on {{ $labels.limit }}, and leaves something out
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxlimitexceeded

      - alert: DLXConfigReloadFailed
        expr: min without (instance, pod, node, pod_template_hash) (dlx_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The exporter of job {{ $labels.job }} refused its new configuration, and still uses the old one
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxconfigreloadfailed

      # Exporters of one job may each watch some vhosts. This keeps the vhosts of one that has stopped
      # polling, for a day or until another reports them.
      - record: instance:dlx_vhost:last_seen_timestamp_seconds
        expr: |2
            0 * dlx_vhost_visible + time()
          or
            instance:dlx_vhost:last_seen_timestamp_seconds > time() - 24 * 3600
            unless on (job, cluster, instance) dlx_up == 1
            unless ignoring (instance, pod, node, pod_template_hash) dlx_vhost_visible

      # In these three, the first clause is for a whole job, and the second for the vhosts of one exporter.
      - alert: DLXBrokerUnreachable
        expr: |2
            max without (instance, pod, node, pod_template_hash) (dlx_up) == 0
          or ignoring (vhost)
            group without (instance, pod, node, pod_template_hash) (instance:dlx_vhost:last_seen_timestamp_seconds and on (job, cluster, instance) dlx_up == 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The exporter of job {{ $labels.job }}{{ with $labels.vhost }} for vhost {{ . }}{{ end }} cannot poll RabbitMQ
          description: &which_broker >-
            {{ $own := "" }}{{ range $name, $is := $labels }}{{ if ne $name "vhost" }}{{ $own = printf "%s%s=%q," $own $name $is }}{{ end }}{{ end }}
            {{- range printf "group by (management_url) (last_over_time(dlx_broker_info{%s}[1d]))" $own | query | sortByLabel "management_url" -}}
            Nobody is told of the dead letters of {{ .Labels.management_url }}{{ with $labels.cluster }} (cluster {{ . }}){{ end }}. {{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxbrokerunreachable

      - alert: DLXExporterStale
        expr: |2
            min without (instance, pod, node, pod_template_hash) (time() - dlx_poll_last_success_timestamp_seconds and on (job, cluster, instance) dlx_up == 1) > 5 * 60
          or ignoring (vhost)
            min without (instance, pod, node, pod_template_hash) (
              0 * dlx_vhost_visible + on (job, cluster, instance) group_left ()
              max by (job, cluster, instance) (time() - dlx_poll_last_success_timestamp_seconds)
            ) > 5 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            The exporter of job {{ $labels.job }}{{ with $labels.vhost }} for vhost {{ . }}{{ end }}
            serves figures that are {{ humanizeDuration $value }} old
          description: *which_broker
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterstale

      - alert: DLXExporterDown
        # Unlike `up == 0`, this needs no job name and notices a target that left service discovery.
        expr: |2
            group without (instance, pod, node, pod_template_hash) (last_over_time(dlx_up[1d]))
            unless group without (instance, pod, node, pod_template_hash) (dlx_up)
          or ignoring (vhost)
            group without (instance, pod, node, pod_template_hash) (
              instance:dlx_vhost:last_seen_timestamp_seconds unless on (job, cluster, instance) dlx_up
            )
            unless ignoring (vhost) max without (instance, pod, node, pod_template_hash) (dlx_up) == 0
          or on ()
            absent(dlx_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            Prometheus gets no metrics from {{ with $labels.job }}the exporter of job {{ . }}{{ else }}any dlx-exporter{{ end }}
            {{- with $labels.vhost }} for vhost {{ . }}{{ end }}
          description: *which_broker
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown
