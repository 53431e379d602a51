-- Each install records the names of its private routines and views, so that the next can tell them from users' own.
-- Release 0.1.0 did not, so its record is written here. This list never changes.
DO $$ BEGIN
IF to_regprocedure('trajseg.version()') IS NOT NULL AND to_regprocedure('trajseg_data.private_names()') IS NULL THEN
    CREATE FUNCTION trajseg_data.private_names() RETURNS name[] LANGUAGE sql RETURN '{private_names,
    add_crowds, add_packed, add_runs, add_surveyed_trajectories, apply_label_edits, arc, as_geometry, attach_points,
    backlog, begin_incoming_points, border_after, border_before, borrow_model, busy_datasets, cell_at, cell_in_row,
    cell_index, cell_side, cells_near, check_density, check_given_points, check_points, check_size, check_timezone,
    checked_cron, choose_given_points, choose_place_parameters, claim_stale, cluster_points, column_for, column_options,
    compare_place_points, components, connect_pieces, cron_values, dataset_id, default_method, delete_places,
    delete_segmentation, detour_m, earliest, edit_example, edit_label, enqueue, eps_arc, estimate_points, example_range,
    examples_digest, export_with, feature_users, filled_in, find_borders, find_cores, finish_job, fire, fix_speeds,
    fix_spells, flat_area, forget_old_runs, forget_schedule, given_point, good_fixes, grid_column, grid_row,
    guard_reader, has_pg_cron, has_worker, haversine, hour_number, hours, identify_places, inner_radius, is_angle,
    is_bookkeeping, is_one_of, is_same_place, is_shown_as, is_within, is_worth_planning, job_lock, judge_pending, knee,
    label_changes, label_key, label_the_rest, latest, latitude_at, listed, lock_dataset, lock_places, lon_lat,
    lon_lat_parts, loose_neighbours, make_cloud, make_current, make_points_table, mark_all_stale, mark_features,
    mark_stale, match_tracks, may_use_pg_cron, measure_context, measurements_from_numbers, mentions, mercator_y,
    merge_incoming_points, merge_incoming_rejects, metres_between, metres_during, models_in_force, most_points,
    name_key, name_places_inside, name_words, named_values, near_hull, nearest_metres, new_dataset, next_fix,
    note_changed_points, note_new_place_source, note_place_changes, note_time_zone, note_uncounted_points,
    nth_fix_before, nth_geometry, nth_part, one_fix_wider, outer_radius, overlaid, place_area, place_at, place_facts,
    place_neighbours, place_segmentation, places_are_stale, plan_excerpts, plan_survey, point_at, point_columns, pooled,
    put_columns, put_context_feature, put_corrections, put_examples, put_follow, put_given_labels, put_model,
    put_trajectories, put_typed_examples, read_as_reader, read_followed, read_packed, read_place_source,
    read_point_rows, read_points, read_shapes, read_zones, readable_columns, recluster_scopes,
    reconcile_incoming_points, recount_neighbours, redo_visits, refuse_edit, refuse_geometry, refuse_if_shifted,
    reject_placeholders, remove_cron_job, remove_packed, rename_place, repair_scopes, replace_gaps, report_on_job,
    request, reserve_point_ids, reshape_places, resolve_place_options, restore_incoming_times, rough_outline,
    runs_jobs_in_server, same_place_box, scattered_ranges, segmentation_id, segments_during, set_limits, sets_touch,
    settle_places, settles_limits, shifts, spells_in_zones, spot_of, stacked, start_next_job, stopovers,
    store_given_points, subquery, take_place_changes, tidy_label, tidy_up, totals_during, training_arguments,
    training_ranges, trajectory_id, transformed_or_null, trips_between, try_to_read_followed, unless_code,
    unread_by_checksum, unread_by_transaction, update_places, update_statistics, vocabulary, with_measurement, wrapped,
    write_segments, write_survey, yield_to_stored, zone_outline}'::name[];
END IF;
END $$;
