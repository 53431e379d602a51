"""The colour of each label, the same in QGIS and in the report."""

from itertools import cycle

from trajseg_db.db.session import Session

# Six of Okabe and Ito's colours. Each later one is the farthest in CIELAB from those before it, under the
# worst of normal vision, protanopia, deuteranopia and tritanopia.
PALETTE = (
    "#D55E00",
    "#0072B2",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#552200",
    "#331199",
    "#442255",
    "#DDBB77",
    "#DD0044",
    "#9977FF",
    "#770033",
    "#994477",
    "#6644CC",
    "#446633",
    "#88CC99",
    "#004488",
    "#665500",
    "#FF8844",
)
UNLABELLED = "#BBBBBB"


def label_colours(session: Session, dataset: str) -> dict[str, str]:
    """The labels of the examples and of the current model, in legend order, with their colours.

    Labels go by age, so that a new one does not recolour the others.
    """
    labels = session.rows(
        """SELECT label FROM (
            SELECT label, created_at FROM trajseg.examples WHERE dataset = %(dataset)s::text
            UNION ALL
            SELECT unnest(labels), NULL FROM trajseg.segmentations WHERE dataset = %(dataset)s::text AND is_current
        ) AS used GROUP BY label
        ORDER BY label <> 'stay', label <> 'move', min(created_at), lower(label) COLLATE "C", label COLLATE "C" """,
        dataset=dataset,
    )
    return dict(zip((row["label"] for row in labels), cycle(PALETTE)))
