---
groups:
  - name: gpufabric
    rules:
      - alert: GpuNodeFailsVerification
        expr: gpufabric_findings{status="fail", host!=""} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.host }} {{ $labels.device }} fails {{ $labels.check }} in the layer {{ $labels.layer }}"

      - alert: GpuFabricFailsAsAWhole
        expr: gpufabric_findings{status="fail", host="", check!="run"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.check }} fails, and no single host is to blame"

      - alert: GpuFabricLinkIsNearItsLimit
        expr: 1 <= gpufabric_bandwidth_bytes_per_second / gpufabric_bandwidth_limit_bytes_per_second < 1.02
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} {{ $labels.device }} barely passes {{ $labels.test }}"

      # A run in progress also counts as not finished.
      - alert: GpuFabricVerificationDoesNotFinish
        expr: gpufabric_finished == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The last verification stopped before its verdict

      - alert: GpuFabricVerificationIsStale
        expr: time() - gpufabric_last_run_timestamp_seconds > 26 * 3600 or absent(gpufabric_last_run_timestamp_seconds)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No verification has run for a day
