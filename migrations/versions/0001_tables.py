"""The first tables."""

import sqlalchemy as sa
from alembic import op
from geoalchemy2 import Geography, Geometry
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None

SCHEMA = "trajseg_data"


def upgrade() -> None:
    op.execute("CREATE SEQUENCE trajseg_data.point_ids CACHE 100")
    op.create_table(
        "datasets",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("max_gap", sa.Interval(), nullable=True),
        sa.Column("max_speed_mps", sa.Double(), nullable=True),
        sa.Column("time_zones", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.CheckConstraint("max_gap > interval '0'", name="gap_limit_is_positive"),
        sa.CheckConstraint("max_speed_mps > 0", name="speed_limit_is_positive"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        schema=SCHEMA,
    )
    op.create_table(
        "label_edits",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("example_id", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_table(
        "packed_points",
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("fixes", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("trajectory_id", "ended_at", "started_at"),
        schema=SCHEMA,
    )
    op.create_table(
        "place_points",
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("scope", sa.Integer(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("cell", sa.BigInteger(), nullable=False),
        sa.Column("place_id", sa.BigInteger(), nullable=True),
        sa.Column("is_core", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("trajectory_id", "time"),
        schema=SCHEMA,
    )
    op.create_index(
        op.f("place_points_place_id_idx"),
        "place_points",
        ["place_id"],
        schema=SCHEMA,
        postgresql_where=sa.text("place_id IS NOT NULL"),
    )
    op.create_index(
        op.f("place_points_scope_cell_is_core_idx"),
        "place_points",
        ["scope", "cell", "is_core"],
        schema=SCHEMA,
    )
    op.create_table(
        "points",
        sa.Column("id", sa.BigInteger(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("is_invalid", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("is_spike", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("geom", Geometry(geometry_type="POINT", srid=4326, spatial_index=False), nullable=False),
        sa.Column("measurements", postgresql.ARRAY(sa.Double()), nullable=True),
        sa.Column("texts", postgresql.JSONB(), nullable=True),
        sa.PrimaryKeyConstraint("trajectory_id", "dataset_id", "time"),
        schema=SCHEMA,
        postgresql_partition_by="LIST (dataset_id)",
    )
    op.create_index(op.f("points_geom_idx"), "points", ["geom"], schema=SCHEMA, postgresql_using="gist")
    op.create_index(
        op.f("points_id_idx"),
        "points",
        ["id"],
        schema=SCHEMA,
        postgresql_using="brin",
        postgresql_ops={"id": "int8_minmax_multi_ops"},
        postgresql_with={"autosummarize": "on"},
    )
    op.create_table(
        "segments",
        sa.Column("id", sa.BigInteger(), nullable=False),
        sa.Column("segmentation_id", sa.Integer(), nullable=False),
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("span_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("span_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("landmark_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("length_m", sa.Double(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=True),
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("n_points", sa.Integer(), nullable=False),
        sa.Column("is_stay", sa.Boolean(), nullable=False),
        sa.Column("is_example", sa.Boolean(), nullable=False),
        sa.Column("is_anchor", sa.Boolean(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("centre", Geometry(geometry_type="POINT", srid=4326, spatial_index=False), nullable=True),
        sa.Column("features", postgresql.ARRAY(sa.Double()), nullable=False),
        sa.Column(
            "geom", Geometry(geometry_type="MULTILINESTRING", srid=4326, spatial_index=False), nullable=True
        ),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(op.f("segments_geom_idx"), "segments", ["geom"], schema=SCHEMA, postgresql_using="gist")
    op.create_index(
        "segments_in_order",
        "segments",
        ["segmentation_id", "trajectory_id", "started_at", "ended_at"],
        unique=True,
        schema=SCHEMA,
    )
    op.create_table(
        "context_features",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column(
            "outline",
            Geography(srid=4326, spatial_index=False, from_text="ST_GeogFromText", name="geography"),
            nullable=True,
        ),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.CheckConstraint("kind IN ('distance', 'inside')", name="context_kind_is_known"),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("dataset_id", "name"),
        schema=SCHEMA,
    )
    op.create_table(
        "dataset_columns",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("slot", sa.Integer(), nullable=False),
        sa.Column("is_feature", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("is_angle", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dataset_id", "name"),
        sa.UniqueConstraint("dataset_id", "slot"),
        schema=SCHEMA,
    )
    op.create_table(
        "follows",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("source_schema", sa.Text(), nullable=False),
        sa.Column("source_name", sa.Text(), nullable=False),
        sa.Column("options", postgresql.JSONB(), nullable=False),
        sa.Column("reader", sa.Text(), nullable=False),
        sa.Column("search_path", sa.Text(), nullable=False),
        sa.Column("bookmark", postgresql.JSONB(), nullable=True),
        sa.Column("read_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dataset_id"),
        schema=SCHEMA,
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("arguments", postgresql.JSONB(), nullable=False),
        sa.Column("requested_by", sa.Text(), server_default=sa.text("CURRENT_USER"), nullable=False),
        sa.Column(
            "requested_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("step", sa.Text(), nullable=True),
        sa.Column("step_points", sa.Double(), nullable=True),
        sa.Column("step_backlog", sa.Double(), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(op.f("jobs_dataset_id_idx"), "jobs", ["dataset_id"], schema=SCHEMA)
    op.create_index(
        "unfinished_jobs",
        "jobs",
        ["dataset_id"],
        schema=SCHEMA,
        postgresql_where=sa.text("finished_at IS NULL"),
    )
    op.create_table(
        "labels",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dataset_id", "key"),
        schema=SCHEMA,
    )
    op.create_table(
        "place_changes",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("changed_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("changed_until", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(op.f("place_changes_dataset_id_idx"), "place_changes", ["dataset_id"], schema=SCHEMA)
    op.create_table(
        "place_settings",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("is_shared", sa.Boolean(), nullable=False),
        sa.Column("options", postgresql.JSONB(), nullable=False),
        sa.Column("segmentation_id", sa.Integer(), nullable=True),
        sa.Column("eps_m", sa.Double(), nullable=True),
        sa.Column("min_points", sa.Integer(), nullable=True),
        sa.Column("k", sa.Integer(), nullable=True),
        sa.Column("k_distances_m", postgresql.ARRAY(sa.Double()), nullable=True),
        sa.Column("knee_m", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dataset_id"),
        schema=SCHEMA,
    )
    op.create_table(
        "place_subjects",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("slow_mps", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("dataset_id", "subject"),
        schema=SCHEMA,
    )
    op.create_table(
        "places",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("scope", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("n_points", sa.BigInteger(), nullable=False),
        sa.Column("sum_x", sa.Numeric(), nullable=False),
        sa.Column("sum_y", sa.Numeric(), nullable=False),
        sa.Column("sum_z", sa.Numeric(), nullable=False),
        sa.Column("centre", Geometry(geometry_type="POINT", srid=4326, spatial_index=False), nullable=False),
        sa.Column("hull", Geometry(srid=4326, spatial_index=False), nullable=False),
        sa.Column(
            "area", Geometry(geometry_type="MULTIPOLYGON", srid=4326, spatial_index=False), nullable=False
        ),
        sa.CheckConstraint("btrim(name) <> ''", name="place_name_is_not_blank"),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(
        "dormant_places", "places", ["dataset_id"], schema=SCHEMA, postgresql_where=sa.text("n_points = 0")
    )
    op.create_index(op.f("places_area_idx"), "places", ["area"], schema=SCHEMA, postgresql_using="gist")
    op.create_index(op.f("places_centre_idx"), "places", ["centre"], schema=SCHEMA, postgresql_using="gist")
    op.create_index(op.f("places_dataset_id_scope_idx"), "places", ["dataset_id", "scope"], schema=SCHEMA)
    op.create_table(
        "rejected_rows",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("row", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column(
            "rejected_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(op.f("rejected_rows_dataset_id_idx"), "rejected_rows", ["dataset_id"], schema=SCHEMA)
    op.create_table(
        "runs",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("parameters", postgresql.JSONB(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=True),
        sa.Column("backend_pid", sa.Integer(), server_default=sa.text("pg_backend_pid()"), nullable=False),
        sa.Column(
            "started_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("outcome", postgresql.JSONB(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(op.f("runs_dataset_id_idx"), "runs", ["dataset_id"], schema=SCHEMA)
    op.create_table(
        "schedules",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("cron", sa.Text(), nullable=False),
        sa.Column("is_on_pg_cron", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("scheduled_by", sa.Text(), server_default=sa.text("CURRENT_USER"), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column("fired_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("dataset_id"),
        schema=SCHEMA,
    )
    op.create_table(
        "segmentations",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("is_current", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("is_automatic", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("is_internal", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("is_pinned", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("dataset_id", "name"),
        schema=SCHEMA,
    )
    op.create_index(
        "one_current_segmentation",
        "segmentations",
        ["dataset_id"],
        unique=True,
        schema=SCHEMA,
        postgresql_where=sa.text("is_current"),
    )
    op.create_table(
        "suggestion_lists",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("options", postgresql.JSONB(), nullable=False),
        sa.Column("examples_digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dataset_id"),
        schema=SCHEMA,
    )
    op.create_table(
        "trajectories",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("n_points", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("max_gap", sa.Interval(), nullable=True),
        sa.Column("max_speed_mps", sa.Double(), nullable=True),
        sa.Column("has_final_limits", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("unsurveyed_from", sa.DateTime(timezone=True), nullable=True),
        sa.Column("unsurveyed_until", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["dataset_id"], ["trajseg_data.datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("dataset_id", "name"),
        schema=SCHEMA,
    )
    op.create_table(
        "context_areas",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("feature_id", sa.Integer(), nullable=False),
        sa.Column("geom", Geometry(srid=4326, spatial_index=False), nullable=False),
        sa.ForeignKeyConstraint(["feature_id"], ["trajseg_data.context_features.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(op.f("context_areas_feature_id_idx"), "context_areas", ["feature_id"], schema=SCHEMA)
    op.create_index(
        op.f("context_areas_geom_idx"), "context_areas", ["geom"], schema=SCHEMA, postgresql_using="gist"
    )
    op.create_table(
        "examples",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.CheckConstraint("origin IN ('file', 'user', 'correction')", name="example_origin_is_known"),
        sa.CheckConstraint("started_at <= ended_at", name="example_runs_forward"),
        sa.ForeignKeyConstraint(["trajectory_id"], ["trajseg_data.trajectories.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("trajectory_id", "started_at"),
        schema=SCHEMA,
    )
    op.create_table(
        "gaps",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column(
            "geom", Geometry(geometry_type="MULTILINESTRING", srid=4326, spatial_index=False), nullable=False
        ),
        sa.ForeignKeyConstraint(["trajectory_id"], ["trajseg_data.trajectories.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("trajectory_id", "started_at"),
        schema=SCHEMA,
    )
    op.create_index(op.f("gaps_geom_idx"), "gaps", ["geom"], schema=SCHEMA, postgresql_using="gist")
    op.create_table(
        "models",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("segmentation_id", sa.Integer(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("options", postgresql.JSONB(), nullable=False),
        sa.Column("examples_digest", sa.Text(), nullable=False),
        sa.Column("labels", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("features", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("segment_features", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("summary", postgresql.JSONB(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
        sa.Column(
            "trained_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["segmentation_id"], ["trajseg_data.segmentations.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(op.f("models_segmentation_id_idx"), "models", ["segmentation_id"], schema=SCHEMA)
    op.create_table(
        "stale_ranges",
        sa.Column("segmentation_id", sa.Integer(), nullable=False),
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("changed_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("changed_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["segmentation_id"], ["trajseg_data.segmentations.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("segmentation_id", "trajectory_id"),
        schema=SCHEMA,
    )
    op.create_table(
        "suggestions",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("n_points", sa.Integer(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=True),
        sa.Column(
            "geom", Geometry(geometry_type="MULTILINESTRING", srid=4326, spatial_index=False), nullable=False
        ),
        sa.ForeignKeyConstraint(["trajectory_id"], ["trajseg_data.trajectories.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(
        op.f("suggestions_geom_idx"), "suggestions", ["geom"], schema=SCHEMA, postgresql_using="gist"
    )
    op.create_index(op.f("suggestions_trajectory_id_idx"), "suggestions", ["trajectory_id"], schema=SCHEMA)
    op.create_table(
        "visits",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("place_id", sa.BigInteger(), nullable=False),
        sa.Column("trajectory_id", sa.Integer(), nullable=False),
        sa.Column("arrived_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("left_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["trajectory_id"], ["trajseg_data.trajectories.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("trajectory_id", "arrived_at"),
        schema=SCHEMA,
    )
    op.create_index(op.f("visits_place_id_idx"), "visits", ["place_id"], schema=SCHEMA)
    op.create_table(
        "semantic_landmarks",
        sa.Column("id", sa.Integer(), sa.Identity(always=False), nullable=False),
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("features", postgresql.JSONB(), nullable=False),
        sa.Column("trajectory", sa.Text(), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "geom", Geometry(geometry_type="MULTILINESTRING", srid=4326, spatial_index=False), nullable=True
        ),
        sa.ForeignKeyConstraint(["model_id"], ["trajseg_data.models.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        schema=SCHEMA,
    )
    op.create_index(
        op.f("semantic_landmarks_geom_idx"),
        "semantic_landmarks",
        ["geom"],
        schema=SCHEMA,
        postgresql_using="gist",
    )
    op.create_index(
        op.f("semantic_landmarks_model_id_idx"), "semantic_landmarks", ["model_id"], schema=SCHEMA
    )
    # Coordinates hardly compress, and trying takes longer than all the rest of writing a line.
    op.execute("ALTER TABLE trajseg_data.segments ALTER geom SET STORAGE EXTERNAL")
    op.execute("ALTER TABLE trajseg_data.packed_points ALTER fixes SET STORAGE PLAIN")


def downgrade() -> None:
    """Every view and function stands on these tables, so they go too."""
    op.execute("DROP SCHEMA trajseg CASCADE")
    op.execute("DROP SEQUENCE trajseg_data.point_ids CASCADE")
    for table in sa.inspect(op.get_bind()).get_table_names(SCHEMA):
        if table != "alembic_version":
            op.execute(f"DROP TABLE IF EXISTS trajseg_data.{table} CASCADE")
