# Rules for dlx-exporter, for Prometheus 2.42 or later. `without (instance, pod, node, pod_template_hash)` merges replicas, and keeps every other label.
# keep_firing_for bridges a failed poll or a restart. A recorded series is read with an offset, so the order of the rules does not matter.
groups:
  # These fire while the exporter has an incident open, unless it is on standby and another replica has the tap.
  # A restart forgets an incident, so `or last_over_time` holds its alert until it would have ended.
  - name: dlx-exporter.incidents
    interval: 15s
    rules:
      - alert: DLXRetriesExhausted
        expr: max without (instance, pod, node, pod_template_hash, reason) (
            dlx_incident_messages{kind="exhausted"}
              unless on (job, cluster, instance, rabbitmq_cluster, vhost, queue) (dlx_tap_status{status="standby"}
                and ignoring (instance, pod, node, pod_template_hash, status) last_over_time(dlx_tap_status{status!="standby"}[2m]))
            or last_over_time(dlx_incident_messages{kind="exhausted"}[1d]) and last_over_time(dlx_incident_end_timestamp_seconds[1d]) > time())
        <<: &page {keep_firing_for: 3m, labels: {severity: '{{ or $labels.severity "critical" }}', kind: ''}}
        annotations:
          summary: '{{ if $labels.evidence }}Inferred: messages{{ else }}Messages{{ end }} from {{ or $labels.source_queue "an unknown source" }}
            exhausted their retries{{ with $labels.queue }} and reached {{ . }}{{ end }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }}'
          # What may change while an incident is open cannot be a label of its alert, so it is looked up by the alert's own labels.
          <<: &incident
            description: '{{ $own := "" }}{{ range $name, $is := $labels }}{{ $own = printf "%s%s=%q," $own $name $is }}{{ end }}
              {{- $began := printf "dlx_incident_began_timestamp_seconds{%squeue=%q,source_queue=%q}" $own $labels.queue $labels.source_queue }}
              {{- $value }} so far{{ range printf "topk(1, last_over_time(%s[1h]))" $began | query }} ({{ .Labels.reason }}). {{ .Labels.proof }}{{ end }}'
            since: '{{ $own := "" }}{{ range $name, $is := $labels }}{{ $own = printf "%s%s=%q," $own $name $is }}{{ end }}
              {{- $began := printf "dlx_incident_began_timestamp_seconds{%squeue=%q,source_queue=%q}" $own $labels.queue $labels.source_queue }}
              {{- range printf "floor(max(last_over_time(%s[1h])))" $began | query }}{{ humanizeTimestamp .Value }}{{ end }}'
            suspects: '{{ $own := "" }}{{ range $name, $is := $labels }}{{ $own = printf "%s%s=%q," $own $name $is }}{{ end }}
              {{- $began := printf "dlx_incident_began_timestamp_seconds{%squeue=%q,source_queue=%q}" $own $labels.queue $labels.source_queue }}
              {{- range printf "topk(1, %s or on () last_over_time(%[1]s[1h]))" $began | query }}{{ .Labels.suspects }}{{ end }}'
            page_url: &page_url '{{ $own := "" }}{{ range $name, $is := $labels }}{{ $own = printf "%s%s=~`|%s`," $own $name (reReplaceAll "\\W" "." $is) }}{{ end }}
              {{- range printf "topk(1, last_over_time(dlx_web_info{%s}[1h]) and on (instance) last_over_time(dlx_vhost_visible{%[1]s}[1h]))" $own | query }}
              {{- .Labels.external_url }}/{{ with or $labels.queue $labels.source_queue }}queue?vhost={{ urlquery $labels.vhost }}&name={{ urlquery . }}{{ end }}
              {{- if and $labels.queue $labels.source_queue }}&source_queue={{ urlquery $labels.source_queue }}{{ end }}{{ end }}'
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - alert: DLXMessagesLost
        expr: max without (instance, pod, node, pod_template_hash) (dlx_incident_messages{kind="lost"}
            or last_over_time(dlx_incident_messages{kind="lost"}[1d]) and last_over_time(dlx_incident_end_timestamp_seconds[1d]) > time())
        <<: *page
        annotations:
          summary: 'Inferred: messages died in {{ or $labels.queue "an unknown queue" }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }} and reached no other'
          <<: *incident
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxmessageslost
      # The last clause is a rise while no exporter ran, unless it is within the threshold or a tap has kept those messages.
      - alert: DLXDeadLettersArrived
        expr: max without (instance, pod, node, pod_template_hash) (
            dlx_incident_messages{kind="arrived"}
              unless on (job, cluster, instance, rabbitmq_cluster, vhost, queue) (dlx_tap_status{status="standby"}
                and ignoring (instance, pod, node, pod_template_hash, status) last_over_time(dlx_tap_status{status!="standby"}[2m]))
            or last_over_time(dlx_incident_messages{kind="arrived"}[1d]) and last_over_time(dlx_incident_end_timestamp_seconds[1d]) > time()
            or label_replace(max_over_time(dlx:unwatched_rise[15m] offset 1s), "kind", "arrived", "", "") > ignoring (kind, reason) group_left ()
              max without (instance, pod, node, pod_template_hash, alert, role) (dlx_alert_threshold{alert="arrived"} or dlx_arrival_deaths_count or 0 * dlx_queue_messages))
        <<: {keep_firing_for: 3m, labels: {severity: '{{ or $labels.severity "warning" }}', kind: ''}}
        annotations:
          summary: '{{ if $labels.evidence }}Inferred: dead{{ else }}Dead{{ end }} letters{{ with $labels.source_queue }} from {{ . }}{{ end }}
            reached {{ $labels.queue }} in vhost {{ $labels.vhost }} ({{ $labels.reason }})'
          <<: *incident
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
  - name: dlx-exporter.counts
    interval: 15s
    rules:
      - record: dlx:queue_messages:max
        expr: max without (instance, pod, node, pod_template_hash) (dlx_queue_messages{role=~"dead_letter|delay"})
      # How far a queue grew while no exporter ran: a new process reports it, and no running one did before.
      - record: dlx:unwatched_rise
        expr: max without (instance, pod, node, pod_template_hash, role) (dlx_queue_messages{role="dead_letter"}
            - ignoring (instance, pod, node, pod_template_hash) group_left () last_over_time(dlx:queue_messages:max[6h] offset 1s) > 0
            and on (job, cluster, instance) time() - process_start_time_seconds < 3600
            unless ignoring (instance, pod, node, pod_template_hash) (timestamp(dlx_queue_messages offset 15s)
              or max_over_time(timestamp(dlx_queue_messages)[10m:15s] offset 15s)) > on (job, cluster, instance) group_left () max by (job, cluster, instance) (process_start_time_seconds))
        labels: {reason: unknown}
      # increase() misses a first event and rounds up, so this adds up steps of 15s. A step is a counter less its last value in this process,
      # which is sought further back if the queue was not reported. With no such value all of it is new, unless Prometheus has just met the process.
      - record: instance:dlx_counters:increase5m
        expr: sum_over_time(((
              ({__name__=~"dlx_(dead_letters|retries_exhausted)_total"} > 0)
              - on (job, cluster, instance, rabbitmq_cluster, vhost, queue, source_queue, reason) group_left ()
              max by (job, cluster, instance, rabbitmq_cluster, vhost, queue, source_queue, reason) (
                {__name__=~"dlx_(dead_letters|retries_exhausted)_total"} offset 15s
                or last_over_time({__name__=~"dlx_(dead_letters|retries_exhausted)_total"}[1h] offset 15s)
                  unless on (job, cluster, instance, rabbitmq_cluster, vhost, queue) dlx_queue_info offset 15s) >= 0
              unless on (job, cluster, instance) last_over_time(dlx_poll_last_success_timestamp_seconds[1h] offset 15s) < process_start_time_seconds
            or 1 * {__name__=~"dlx_(dead_letters|retries_exhausted)_total"} > 0
              and on (job, cluster, instance) (max_over_time(dlx_up[1h] offset 15s) == 1 or time() - process_start_time_seconds < 300)
          ) unless on (job, cluster, instance, rabbitmq_cluster, vhost, queue) dlx_tap_status{status="standby"})[5m:15s])
      # Replicas see the same messages, so the highest count stands. But a tap hands each to one replica alone, so those counts add up.
      - record: dlx:dead_letters:increase5m
        expr: sum without (instance, pod, node, pod_template_hash) (instance:dlx_counters:increase5m{reason!=""} offset 1s
            and on (job, cluster, instance, rabbitmq_cluster, vhost, queue) last_over_time(dlx_counting_info{method=~".*tap"}[5m]))
          or max without (instance, pod, node, pod_template_hash) (instance:dlx_counters:increase5m{reason!=""} offset 1s or 0 * dlx_dead_letters_total
            or max_over_time(dlx:unwatched_rise[5m] offset 1s) unless ignoring (instance, pod, node, pod_template_hash, reason) dlx_arrival_deaths_count > 0)
      - record: dlx:retries_exhausted:increase5m
        expr: sum without (instance, pod, node, pod_template_hash) (instance:dlx_counters:increase5m{reason=""} offset 1s
            and on (job, cluster, instance, rabbitmq_cluster, vhost, queue) last_over_time(dlx_counting_info{method=~".*tap"}[5m]))
          or max without (instance, pod, node, pod_template_hash) (instance:dlx_counters:increase5m{reason=""} offset 1s or 0 * dlx_retries_exhausted_total)
  - name: dlx-exporter.conditions
    rules:
      - alert: DLXDeadLettersLost
        expr: max without (instance, pod, node, pod_template_hash, alert_severity) (label_replace(dlx_route_problem{severity="loss"}, "severity", "$1", "alert_severity", "(.*)"))
        <<: &ticket_after_5m {for: 5m, keep_firing_for: 6m, labels: &ticket {severity: '{{ or $labels.severity "warning" }}'}}
        annotations:
          summary: The broker would drop dead letters from {{ $labels.queue }} in vhost {{ $labels.vhost }} ({{ $labels.problem }})
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadletterslost
      - alert: DLXRequeueLoop
        expr: label_replace(max without (instance, pod, node, pod_template_hash) (dlx_requeue_loop) == 1, "evidence", "inferred", "", "")
        <<: *ticket_after_5m
        annotations:
          summary: 'Inferred: {{ or $labels.queue "a queue" }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }} delivers the same messages again and again, and they never leave'
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxrequeueloop
      - alert: DLXDeadLettersBlocked
        expr: max without (instance, pod, node, pod_template_hash) (dlx_pending_dead_letters > 0 unless resets(dlx_pending_dead_letters[5m]) > 0) # resets() counts falls
        <<: &ticket_after_10m {for: 10m, keep_firing_for: 6m, labels: *ticket}
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} holds {{ $value }} dead letters that it cannot hand over'
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersblocked
      - alert: DLXDeadLetterSurge
        expr: max without (instance, pod, node, pod_template_hash) (rate(dlx_dead_letters_total[5m]) > 0.2
            unless on (job, cluster, instance, rabbitmq_cluster, vhost, queue) dlx_tap_status{status="standby"}
            unless rate(dlx_dead_letters_total[5m]) <= on (job, cluster, namespace, rabbitmq_cluster, vhost, queue, source_queue, reason) group_left ()
              5 * max by (job, cluster, namespace, rabbitmq_cluster, vhost, queue, source_queue, reason) (rate(dlx_dead_letters_total[1h] offset 15m)))
          and on (job, cluster, namespace, rabbitmq_cluster, vhost, queue) dlx_queue_info{role="dead_letter"} offset 1h
        <<: *ticket_after_5m
        annotations:
          summary: Dead letters from {{ or $labels.source_queue "an unknown source" }} are surging into {{ $labels.queue }} in vhost {{ $labels.vhost }} ({{ $labels.reason }})
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersurge
      # Reading a stream removes nothing from it, so its length and age are no backlog.
      - alert: DLXQueueGrowing
        expr: max without (instance, pod, node, pod_template_hash, role) (
            dlx_queue_messages{role="dead_letter"} > ignoring (instance, pod, node, pod_template_hash) group_left () dlx:queue_messages:max offset 16m
            unless ignoring (type) (resets(dlx_queue_messages[15m]) > 0 or changes(dlx_queue_last_drain_timestamp_seconds[15m]) > 1 or dlx_queue_info{type="stream"}))
        <<: {for: 30m, keep_firing_for: 6m, labels: *ticket}
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} has grown to {{ $value }} dead letters and nobody drains it'
          <<: &backlog
            description: '{{ $own := "" }}{{ range $name, $is := $labels }}{{ $own = printf "%s%s=%q," $own $name $is }}{{ end }}
              {{- range printf "topk(1, dlx_sample_messages{queue=%q} > 0 and on (job, cluster, instance, rabbitmq_cluster, vhost, queue) dlx_queue_messages{%s})" $labels.queue $own | query -}}
              Commonest cause: {{ .Labels.reason }}, from {{ or .Labels.source_queue "an unknown source" }}{{ end }}'
            page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuegrowing
      # An unread queue has held its oldest message since it last fell. If it has not fallen for a day, what an earlier process knew still stands.
      - alert: DLXDeadLettersOld
        expr: max without (instance, pod, node, pod_template_hash, role) (time() - (
            dlx_sample_oldest_death_timestamp_seconds
            or (min_over_time(dlx_queue_last_drain_timestamp_seconds[1d]) and ignoring (instance, pod, node, pod_template_hash)
              (resets(dlx:queue_messages:max[1d] offset 1s) == 0 and min_over_time(dlx:queue_messages:max[1d] offset 1s) > 0) or dlx_queue_last_drain_timestamp_seconds)
            unless ignoring (instance, pod, node, pod_template_hash, role, status)
              (dlx_sample_status{status=~"ok|draining"} or dlx_queue_consumers > 0 or dlx_queue_ttl_seconds or dlx_queue_messages >= dlx_queue_max_messages)))
          > max without (instance, pod, node, pod_template_hash, role, alert) (dlx_alert_threshold{alert="max_age_seconds"} or ignoring (role, alert) 0 * dlx_queue_messages + 86400)
          and ignoring (instance, pod, node, pod_template_hash, role) (dlx_queue_messages{role="dead_letter"} > 0 unless ignoring (type) dlx_queue_info{type="stream"})
        <<: &ticket_after_15m {for: 15m, keep_firing_for: 6m, labels: *ticket}
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} holds a message that died at least {{ humanizeDuration $value }} ago'
          <<: *backlog
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersold
      - alert: DLXQueueNearLimit
        expr: max without (instance, pod, node, pod_template_hash, role) ((dlx_queue_messages{role="dead_letter"} unless ignoring (type) dlx_queue_info{type="stream"})
            / on (job, cluster, instance, rabbitmq_cluster, vhost, queue) group_left () dlx_queue_max_messages) > 0.8
        <<: *ticket_after_5m
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} is at {{ humanizePercentage $value }} of its length limit'
          <<: *backlog
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuenearlimit
      - alert: DLXQueueNearTTL
        expr: max without (instance, pod, node, pod_template_hash) ((time() - dlx_sample_oldest_death_timestamp_seconds) / ignoring (role) dlx_queue_ttl_seconds{role="dead_letter"} > 0.8
            and ignoring (role) (dlx_queue_messages > 0 unless ignoring (type) dlx_queue_info{type="stream"}))
        <<: *ticket_after_5m
        annotations:
          summary: The oldest message of {{ $labels.queue }} in vhost {{ $labels.vhost }} has used {{ humanizePercentage $value }} of the queue's TTL
          <<: *backlog
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuenearttl
      # It must be growing: under even traffic a healthy queue is flat and never seen to fall. The last clause is a quorum queue's own delayed retry.
      - alert: DLXDelayQueueStalled
        expr: max without (instance, pod, node, pod_template_hash, role) (
            dlx_queue_messages{role="delay"} > ignoring (instance, pod, node, pod_template_hash) group_left () dlx:queue_messages:max offset 15m
            and ignoring (instance, pod, node, pod_template_hash) time() - (
              min_over_time(dlx_queue_last_drain_timestamp_seconds[1h]) and ignoring (instance, pod, node, pod_template_hash) resets(dlx:queue_messages:max[1h] offset 1s) == 0
              unless changes(dlx_queue_last_drain_timestamp_seconds[1h]) > 1 or dlx_queue_last_drain_timestamp_seconds
            ) > ignoring (instance, pod, node, pod_template_hash) group_left ()
              max without (instance, pod, node, pod_template_hash) (2 * dlx_queue_ttl_seconds + 15 * 60 or 0 * dlx_queue_messages + 3600)
            or dlx_queue_delayed_messages > 0 and ignoring (instance, pod, node, pod_template_hash) dlx_queue_delayed_messages offset 1h > 0
              unless ignoring (instance, pod, node, pod_template_hash) resets(dlx_queue_delayed_messages[1h]) > 0)
        <<: *ticket_after_15m
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} has {{ $value }} messages waiting for a retry, and is not seen to release any'
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdelayqueuestalled
      # The statuses left out describe the queue and its routes, and no repair of the tap changes them.
      - alert: DLXTapFailing
        expr: max without (instance, pod, node, pod_template_hash) (dlx_tap_status{status!~"default_exchange|exchange_type|self_loop|direct_publishes|queue_full|disagrees|standby"})
          unless ignoring (instance, pod, node, pod_template_hash, status) dlx_tap_status{status=~"ok|too_few_replicas"}
        <<: *ticket_after_15m
        annotations:
          summary: The tap of {{ $labels.queue }} in vhost {{ $labels.vhost }} does not work ({{ $labels.status }})
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxtapfailing
      - alert: DLXStreamLagging
        expr: min without (instance, pod, node, pod_template_hash) (dlx_stream_lag_entries) > 1000
        <<: *ticket_after_10m
        annotations:
          summary: The exporter is {{ $value }} dead letters behind on {{ $labels.queue }} in vhost {{ $labels.vhost }}
          page_url: *page_url
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxstreamlagging
      - alert: DLXVhostNotVisible
        expr: max without (instance, pod, node, pod_template_hash) (dlx_vhost_visible or dlx_vhosts_selected) == 0
        <<: *ticket_after_15m
        annotations:
          summary: The exporter's {{ with $labels.vhost }}user has no permission on vhost {{ . }}{{ else }}vhost filter matches nothing{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxvhostnotvisible
      - alert: DLXLimitExceeded
        expr: max without (instance, pod, node, pod_template_hash) (dlx_limit_exceeded) == 1
        <<: *ticket_after_15m
        annotations:
          summary: The exporter of job {{ $labels.job }} is over its limit on {{ $labels.limit }}, and leaves something out
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxlimitexceeded
      - alert: DLXConfigReloadFailed
        expr: min without (instance, pod, node, pod_template_hash) (dlx_config_last_reload_successful) == 0
        <<: {for: 5m, labels: {severity: warning}}
        annotations:
          summary: The exporter of job {{ $labels.job }} refused its new configuration, and still uses the old one
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxconfigreloadfailed
      # In these three, the first clause is for a whole job. The second is for exporters that each watch some vhosts.
      - alert: DLXBrokerUnreachable
        expr: max without (instance, pod, node, pod_template_hash) (dlx_up) == 0
          or ignoring (vhost) max without (instance, pod, node, pod_template_hash) (0 * last_over_time(dlx_vhost_visible[1d]) + ignoring (vhost) group_left () dlx_up) == 0
        <<: &page_after_5m {for: 5m, labels: {severity: critical}}
        annotations:
          summary: The exporter of job {{ $labels.job }}{{ with $labels.vhost }} for vhost {{ . }}{{ end }} cannot poll RabbitMQ
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxbrokerunreachable
      - alert: DLXExporterStale
        expr: min without (instance, pod, node, pod_template_hash) (time() - dlx_poll_last_success_timestamp_seconds and dlx_up == 1) > 300
          or ignoring (vhost) time() - max without (instance, pod, node, pod_template_hash) (0 * dlx_vhost_visible + ignoring (vhost) group_left () dlx_poll_last_success_timestamp_seconds) > 300
        <<: *page_after_5m
        annotations:
          summary: The exporter of job {{ $labels.job }}{{ with $labels.vhost }} for vhost {{ . }}{{ end }} serves figures that are {{ humanizeDuration $value }} old
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterstale
      # Unlike `up == 0`, this notices a target that left service discovery. A vhost counts if its last exporter had it until the end.
      - alert: DLXExporterDown
        expr: group without (instance, pod, node, pod_template_hash) (last_over_time(dlx_up[1d]) unless ignoring (instance, pod, node, pod_template_hash) dlx_up)
          or ignoring (vhost) group without (instance, pod, node, pod_template_hash) (
            topk without (instance, pod, node, pod_template_hash) (1, max_over_time(timestamp(dlx_vhost_visible)[1d:1m]))
              > ignoring (vhost) group_left () (max_over_time(timestamp(dlx_up == 1)[1d:1m]) - 120 unless dlx_up))
            unless ignoring (vhost) max without (instance, pod, node, pod_template_hash) (dlx_up) == 0
          or on () absent(dlx_up)
        <<: *page_after_5m
        annotations:
          summary: Prometheus gets no metrics from {{ with $labels.job }}the exporter of job {{ . }}{{ else }}any dlx-exporter{{ end }}{{ with $labels.vhost }} for vhost {{ . }}{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown
