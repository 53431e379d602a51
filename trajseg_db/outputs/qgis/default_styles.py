"""The styles that QGIS gives our views when they are added from its browser."""

from trajseg_db.db.session import Session
from trajseg_db.outputs.colours import label_colours
from trajseg_db.outputs.qgis.elements import QGIS_VERSION, to_text
from trajseg_db.outputs.qgis.layers import LAYERS, style, view_columns

# The table is QGIS's own, with the columns that it would give it.
_CREATE = """DO $$ BEGIN
    CREATE TABLE public.layer_styles (
        id serial PRIMARY KEY, f_table_catalog varchar, f_table_schema varchar, f_table_name varchar,
        f_geometry_column varchar, stylename text, styleqml xml, stylesld xml, useasdefault boolean, description text,
        owner varchar(63) DEFAULT current_user, ui xml, update_time timestamp DEFAULT current_timestamp, type varchar);
    IF to_regrole('trajseg_reader') IS NOT NULL THEN
        GRANT SELECT ON public.layer_styles TO trajseg_reader;
    END IF;
END $$"""
_MAY_WRITE = """SELECT NOT current_setting('transaction_read_only')::boolean AND coalesce(
    has_table_privilege(styles, 'SELECT') AND has_table_privilege(styles, 'INSERT')
        AND has_table_privilege(styles, 'UPDATE')
        AND has_sequence_privilege(pg_get_serial_sequence(styles::text, 'id'), 'USAGE'),
    has_schema_privilege(to_regnamespace('public'), 'CREATE'), false)
FROM to_regclass('public.layer_styles') AS styles"""
# The description holds a checksum, so a style that a user saved over ours no longer counts as ours.
_NOTE = "Written by trajseg qgis. Checksum "
_STORE = """WITH existing AS (
    SELECT * FROM public.layer_styles
    WHERE f_table_catalog = current_database() AND f_table_schema = 'trajseg' AND f_table_name = %(view)s::text
), updated AS (
    UPDATE public.layer_styles
    SET styleqml = %(style)s::text::xml, description = %(note)s::text || md5(%(style)s::text), update_time = now()
    WHERE id IN (SELECT id FROM existing WHERE description = %(note)s::text || md5(styleqml::text))
)
INSERT INTO public.layer_styles (
    f_table_catalog, f_table_schema, f_table_name, f_geometry_column, stylename, styleqml, useasdefault, description)
SELECT current_database(), 'trajseg', %(view)s::text, 'geom', 'trajseg', %(style)s::text::xml,
    NOT EXISTS (SELECT FROM existing WHERE useasdefault), %(note)s::text || md5(%(style)s::text)
WHERE NOT EXISTS (SELECT FROM existing WHERE stylename = 'trajseg')"""


def store_default_styles(session: Session, dataset: str) -> bool:
    """With the dataset's labels in the legend. False if this role may not write to public.layer_styles."""
    if not session.value(_MAY_WRITE):
        return False
    colours = label_colours(session, dataset)
    with session.transaction():
        session.rows("SELECT pg_advisory_xact_lock(hashtext('trajseg styles'))")
        if session.value("SELECT to_regclass('public.layer_styles') IS NULL"):
            session.rows(_CREATE)
        for layer in LAYERS:
            styled = style(layer, view_columns(session, layer.view), colours)
            styled.set("version", QGIS_VERSION)
            session.rows(_STORE, view=layer.view, style=to_text(styled), note=_NOTE)
    return True
