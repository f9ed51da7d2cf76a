// The extension's own styles. The widget brings its own from the kernel.
export const STYLE = `
.bonsai-sidebar { display: flex; flex-direction: column; min-width: 280px !important;
  background: var(--jp-layout-color1); color: var(--jp-ui-font-color1); font-size: var(--jp-ui-font-size1) }
.bonsai-sessions { flex: none; padding: 8px; border-bottom: 1px solid var(--jp-border-color2) }
.bonsai-sessions select { width: 100%; height: 28px; border: 1px solid var(--jp-border-color2); border-radius: 6px;
  background: var(--jp-layout-color1); color: inherit; font: inherit; font-weight: 600 }
.bonsai-sessions p { margin: 8px 4px; color: var(--jp-ui-font-color2); line-height: 1.5 }
.bonsai-second-view { flex: 1; min-height: 0 }
.bonsai-note { margin: 4px 0; color: var(--jp-ui-font-color2); font-size: var(--jp-ui-font-size1) }
.bonsai-offer { margin: 6px 0 2px calc(var(--jp-cell-prompt-width) + var(--jp-cell-collapser-width)) }
.bonsai-no-offers .bonsai-offer { display: none }
.bonsai-offer button { display: inline-flex; align-items: center; gap: 6px; height: 28px; padding: 0 12px 0 8px;
  border: 0; border-radius: 6px; background: #24786f; color: #fff; font: 600 13px var(--jp-ui-font-family); cursor: pointer }
.bonsai-offer button:hover { background: #1c635b }
.bonsai-offer button span { display: flex }
.bonsai-offer button path { fill: #fff !important }`;
